// How the examples read and show photographs. Pillow wrote the pictures, and turned them upright for comparison.
#include <cmath>
#include <demo/exif.hpp>
#include <demo/pictures.hpp>
#include <pleat/io/npz.hpp>

#include "folders.hpp"

using namespace test;

namespace {

const fs::path pictures = data / "pictures";

/// The level from 0 to 255 at the middle of each block of 8 x 8 pixels.
Plain blocks_of(const fs::path& path) {
  const Picture picture = read_picture(path);
  Plain blocks = plain(picture(0, Slice{4, picture.size(1), 8}, Slice{4, picture.size(2), 8}));
  for (long double& level : blocks.elements) level = std::round(255 * level);
  return blocks;
}

}  // namespace

TEST_CASE("a picture is upright in each EXIF orientation and byte order") {
  const NpzFile upright(pictures / "upright.npz");
  CHECK_EQ(upright.info().size(), 17);
  for (const auto& picture : upright.info()) {
    CAPTURE(picture.first);
    CHECK_EQ(blocks_of(pictures / picture.first), plain(upright.load<float, 2>(picture.first)));
  }
}

TEST_CASE("the orientation is found after other segments") {
  std::string file = content_of(pictures / "6_big.jpg");
  const std::string xmp = "\xff\xe1\xff\xfe" + std::string(0xfffe - 2, 'x');
  file.insert(2, xmp + "\xff\xff");
  CHECK_EQ(blocks_of(write_file("padded.jpg", file)), blocks_of(pictures / "6_big.jpg"));
}

TEST_CASE("damaged EXIF data leaves the picture as it is stored") {
  const std::string whole = content_of(pictures / "6_big.jpg");
  const size_t tiff = whole.find("MM");
  const size_t entry = whole.find("\x01\x12", tiff);
  // These are the signature, the directory's offset, and the entry's type and value.
  for (const size_t at : {tiff + 3, tiff + 4, entry + 3, entry + 9}) {
    const std::string damaged = std::string(whole).replace(at, 1, "\xff");
    CHECK_EQ(blocks_of(write_file("damaged.jpg", damaged)), blocks_of(pictures / "1_big.jpg"));
  }
  for (size_t size = 0; size < whole.size(); ++size) {
    CHECK_EQ(exif::orientation(std::string_view(whole).substr(0, size)), size < entry + 10 ? 1 : 6);
  }
}

TEST_CASE("a large picture's centre fills a panel, and a small one is shown whole") {
  const Picture large = empty(1, 1, 1).expand(3, 3024, 4032);
  CHECK_EQ(shrinkage(large), 8);
  CHECK(centre_of(large).shape() == Shape<3>{3, 378, 504});
  CHECK(centre_of(empty(3, 300, 451)).shape() == Shape<3>{3, 300, 451});
}
