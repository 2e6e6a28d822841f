#include "pictures.hpp"

#include <stb_easy_font.h>
#include <stb_image.h>
#include <stb_image_write.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "exif.hpp"

using namespace pleat;

namespace {

constexpr int64_t panel_width = 450;
constexpr int64_t tallest_panel = 900;
constexpr int64_t margin = 10;
constexpr int64_t label_height = 30;

/// Feeds a file to stb, and keeps the bytes for the sake of their EXIF data. A pipe could not be read twice.
struct Recorder {
  FILE* file;
  std::string bytes{};

  static int read(void* recorder, char* to, int wanted) {
    Recorder& self = *static_cast<Recorder*>(recorder);
    const size_t count = std::fread(to, 1, wanted, self.file);
    self.bytes.append(to, count);
    return static_cast<int>(count);
  }

  static void skip(void* recorder, int count) {
    for (char byte = 0; count > 0 && read(recorder, &byte, 1) == 1;) --count;
  }

  static int ended(void* recorder) {
    FILE* file = static_cast<Recorder*>(recorder)->file;
    return std::feof(file) | std::ferror(file);
  }
};

/// Undoes an EXIF orientation. Those from 5 to 8 are the transposes of those from 1 to 4, and a vertical flip turns
/// 3 into 2, and 4 into 1.
Tensor<uint8_t, 3> upright(const Tensor<uint8_t, 3>& planes, int orientation) {
  if (orientation > 4) return upright(planes.transpose(1, 2), orientation - 4);
  if (orientation > 2) return upright(planes.flip(1), 5 - orientation);
  if (orientation > 1) return planes.flip(2);
  return planes;
}

void draw_scaled(const Picture& target, const Picture& picture) {
  const auto shrink = [&](int axis) { return std::max<int64_t>(picture.size(axis) / target.size(axis), 1); };
  const Picture small = nn::avg_pool2d(picture.to(cpu), {.kernel = {shrink(1), shrink(2)}, .ceil_mode = true});
  const auto [channels, height, width] = target.shape();
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        target.at(c, y, x) = small.at(c, y * small.size(1) / height, x * small.size(2) / width);
      }
    }
  }
}

/// The font gives each stroke of a letter as the four corners of a rectangle.
void draw_text(const Picture& target, std::string text) {
  struct Corner {
    float x, y, z;
    uint32_t colour;
  };
  std::vector<std::array<Corner, 4>> strokes(32 * text.size());
  const auto room = static_cast<int>(strokes.size() * sizeof(strokes[0]));
  strokes.resize(stb_easy_font_print(0, 3, text.data(), nullptr, strokes.data(), room));
  const auto doubled = [](float from, float to) { return Slice{std::lround(2 * from), std::lround(2 * to)}; };
  for (const auto& corners : strokes) {
    target(ellipsis, doubled(corners[0].y, corners[2].y), doubled(corners[0].x, corners[2].x)) = 0.1;
  }
}

}  // namespace

Picture read_picture(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw FileError("cannot open " + path + ": " + std::strerror(errno));
  Recorder recorder{file.get()};
  const stbi_io_callbacks callbacks{Recorder::read, Recorder::skip, Recorder::ended};
  int width = 0;
  int height = 0;
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &recorder, &width, &height, nullptr, 4), stbi_image_free);
  if (!pixels) throw FileError("cannot read " + path + " as a PNG or a JPEG: " + stbi_failure_reason());
  const auto stored = borrow(pixels.get(), {height, width, 4}).permute(2, 0, 1);
  const auto planes = upright(stored, exif::orientation(recorder.bytes)) / 255;
  return planes(Slice{0, 3}) * planes(3) + (1 - planes(3));
}

int64_t shrinkage(const Picture& picture) {
  return std::max<int64_t>({picture.size(2) / panel_width, picture.size(1) / tallest_panel, 1});
}

Picture centre_of(const Picture& picture) {
  const auto middle = [&](int axis) {
    const int64_t length = std::max<int64_t>(picture.size(axis) / shrinkage(picture), 1);
    const int64_t start = (picture.size(axis) - length) / 2;
    return Slice{start, start + length};
  };
  return picture(ellipsis, middle(1), middle(2));
}

void write_panels(const std::string& path, const std::vector<Panel>& panels) {
  const Picture& first = panels.front().picture;
  const int64_t panel_height = std::clamp<int64_t>(panel_width * first.size(1) / first.size(2), 40, tallest_panel);
  const int64_t cell_height = label_height + panel_height + margin;
  const int64_t cell_width = panel_width + margin;
  const Picture sheet = ones(3, (std::ssize(panels) + 2) / 3 * cell_height, margin + 3 * cell_width);
  for (int64_t i = 0; i < std::ssize(panels); ++i) {
    const Picture cell =
        sheet.narrow(1, i / 3 * cell_height, cell_height).narrow(2, margin + i % 3 * cell_width, panel_width);
    draw_text(cell, panels[i].label);
    draw_scaled(cell.narrow(1, label_height, panel_height), panels[i].picture);
  }
  const Tensor pixels = cast<uint8_t>((sheet.clamp(0, 1) * 255).round()).permute(1, 2, 0);
  const auto width = static_cast<int>(pixels.size(1));
  if (stbi_write_png(path.c_str(), width, static_cast<int>(pixels.size(0)), 3, pixels.data(), 3 * width) == 0) {
    throw FileError("cannot write " + path + ": " + std::strerror(errno));
  }
}
