// What a save does to the file system. Where it succeeds, that is what `np.save` does: `peers.py saving` shows it.
#include <sys/resource.h>
#include <sys/xattr.h>

#include <csignal>
#include <future>
#include <pleat/io/npy.hpp>
#include <pleat/io/npz.hpp>
#include <pleat/io/safetensors.hpp>

#include "folders.hpp"

using namespace test;
using namespace std::string_literals;

namespace {

/// Holds while the process may not make a file longer than 1000 bytes, as on a full disk.
class FullDisk {
 public:
  FullDisk() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{1000, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

constexpr uid_t stranger = 12345;

/// Holds while a process of root's has only a stranger's rights.
struct AsStranger {
  AsStranger() { REQUIRE_EQ(seteuid(stranger), 0); }
  ~AsStranger() { CHECK_EQ(seteuid(0), 0); }
};

struct Format {
  const char* name;
  void (*save)(const fs::path&);
  Tensor<float, 3> (*load)(const fs::path&);
};

const std::array<Format, 3> formats{
    Format{"npy", [](const fs::path& path) { save_npy(path, counting()); }, load_npy<float, 3>},
    Format{"npz",
           [](const fs::path& path) {
             save_npz(path, {{"x", counting()}});
           },
           [](const fs::path& path) { return load_npz<float, 3>(path, "x"); }},
    Format{"safetensors",
           [](const fs::path& path) {
             save_safetensors(path, {{"x", counting()}});
           },
           [](const fs::path& path) { return load_safetensors<float, 3>(path, "x"); }}};

/// Calls `action(format, an empty folder)` for each format.
void for_each_format(const fs::path& folder, const std::function<void(const Format&, const fs::path&)>& action) {
  for (const Format& format : formats) {
    INFO(std::string(format.name));
    action(format, fresh_folder(folder));
  }
  fs::remove_all(folder);
}

struct stat status_of(const fs::path& path) {
  return detail::File(path).status();
}

int64_t files_in(const fs::path& folder) { return std::distance(fs::directory_iterator(folder), {}); }

}  // namespace

TEST_CASE("a save replaces the file in one step, or not at all") {
  const fs::path folder = fresh_folder("replaced");
  const fs::path path = folder / "old";
  save_npy(path, counting());
  const std::string old = content_of(path);
  const auto large = empty(1000);
  std::fill_n(large.data(), 1000, 1);
  const std::array<std::function<void()>, 3> saves{[&] { save_npy(path, large); },
                                                   [&] {
                                                     save_npz(path, {{"x", large}});
                                                   },
                                                   [&] {
                                                     save_safetensors(path, {{"x", large}});
                                                   }};
  for (const auto& save : saves) CHECK_REFUSED("File too large", (FullDisk(), save()));
  CHECK_REFUSED("the name 'x' is given twice", save_npz(path, {{"x", large}, {"x", large}}));
  CHECK_REFUSED("the name 'x' is given twice", save_safetensors(path, {{"x", large}, {"x", large}}));
  CHECK_REFUSED("null character", save_npz(path, {{"a\0b"s, large}}));
  CHECK_REFUSED("at most 65535 bytes", save_npz(path, {{std::string(65'532, 'a'), large}}));
  CHECK_REFUSED("'\xff'", save_npz(path, {{"\xff", large}}));
  CHECK_REFUSED("not UTF-8", save_safetensors(path, {{"\xff", large}}));
  CHECK_REFUSED("keeps the name", save_safetensors(path, {{"__metadata__", large}}));
  CHECK_REFUSED("save_npy: replaced: Is a directory", save_npy(folder, large));
  CHECK_REFUSED("save_npy: replaced/no/x: No such file or directory", save_npy(folder / "no/x", large));
  CHECK_EQ(content_of(path), old);
  CHECK_EQ(std::distance(fs::directory_iterator(folder), {}), 1);

  const auto mapped = map_npy<float, 3>(path);
  const fs::perms permissions = fs::perms::owner_read | fs::perms::owner_write | fs::perms::others_read;
  fs::permissions(path, permissions);
  fs::create_symlink("old", folder / "link");
  save_npz(folder / "link", {{"x", mapped.flatten()}});
  CHECK_EQ(plain(mapped), plain(counting()));
  CHECK_EQ(load_npz<float, 1>(path, "x").at(23), 23);
  CHECK(fs::status(path).permissions() == permissions);
}

TEST_CASE("a save follows a chain of links, and makes the file at its end") {
  for_each_format("links", [](const Format& format, const fs::path& folder) {
    fs::create_directories(folder / "store/deep");
    fs::create_directory_symlink("store/deep", folder / "shortcut");
    fs::create_symlink("shortcut/second", folder / "first");
    fs::create_symlink("../third", folder / "store/deep/second");
    fs::create_symlink(fs::absolute(folder / "store/x"), folder / "store/third");
    for (int times = 0; times < 2; ++times) {
      format.save(folder / "first");
      CHECK_EQ(plain(format.load(folder / "store/x")), plain(counting()));
      for (const char* link : {"first", "store/deep/second", "store/third"}) CHECK(fs::is_symlink(folder / link));
    }
  });
}

TEST_CASE("a save refuses links that loop or lead nowhere, and leaves them") {
  for_each_format("loops", [](const Format& format, const fs::path& folder) {
    fs::create_symlink("b", folder / "a");
    fs::create_symlink("a", folder / "b");
    fs::create_symlink("missing/x", folder / "c");
    CHECK_REFUSED("loops/a: Too many levels of symbolic links", format.save(folder / "a"));
    CHECK_REFUSED("loops/c: No such file or directory", format.save(folder / "c"));
    for (const char* link : {"a", "b", "c"}) CHECK(fs::is_symlink(folder / link));
    CHECK_EQ(files_in(folder), 3);
  });
}

TEST_CASE("a save reaches every name of a file") {
  for_each_format("hard_links", [](const Format& format, const fs::path& folder) {
    format.save(folder / "alone");
    fs::create_hard_link(write_file(folder / "a", ""), folder / "b");
    for (const int size : {0, 10, 5000}) {
      write_file(folder / "a", std::string(size, '?'));
      format.save(folder / "a");
      CHECK(fs::equivalent(folder / "a", folder / "b"));
      CHECK_EQ(fs::file_size(folder / "b"), fs::file_size(folder / "alone"));
      CHECK_EQ(plain(format.load(folder / "b")), plain(counting()));
    }
    CHECK_EQ(files_in(folder), 3);
  });
}

TEST_CASE("a file with two names survives a full disk, and a tensor that is mapped from it a save") {
  const fs::path folder = fresh_folder("mapped_links");
  save_npy(folder / "a", counting());
  fs::create_hard_link(folder / "a", folder / "b");
  const std::string old = content_of(folder / "a");
  const detail::File longer(write_file(folder / "longer", std::string(2000, '?')));
  CHECK_THROWS_AS((FullDisk(), detail::overwrite(detail::File(folder / "a", O_WRONLY), longer)), std::system_error);
  CHECK_EQ(content_of(folder / "b"), old);

  const auto mapped = map_npy<float, 3>(folder / "b");
  save_npy(folder / "a", tensor(2.5));
  CHECK_EQ(plain(mapped), plain(counting()));
  CHECK_EQ(content_of(folder / "a"), content_of(data / "scalar.npy"));
}

TEST_CASE("a save keeps the permissions and the attributes, and a new file has those of the umask") {
  for_each_format("modes", [](const Format& format, const fs::path& folder) {
    const fs::path path = folder / "x";
    const mode_t before = umask(027);
    format.save(path);
    CHECK_EQ(status_of(path).st_mode & 07777, 0640);
    const bool has_attributes = setxattr(path.c_str(), "user.origin", "lab", 3, 0) == 0;
    for (const mode_t mode : {0600, 0666, 0751}) {
      chmod(path.c_str(), mode);
      format.save(path);
      CHECK_EQ(status_of(path).st_mode & 07777, mode);
    }
    umask(before);
    std::string origin(3, ' ');
    getxattr(path.c_str(), "user.origin", origin.data(), origin.size());
    CHECK_EQ(origin, has_attributes ? "lab" : "   ");
  });
}

TEST_CASE("a save keeps the owner and the group, and needs only the right to write the file" *
          doctest::skip(geteuid() != 0)) {
  const fs::path reachable = fs::temp_directory_path() / text("pleat-owners-", getpid());
  for_each_format(reachable, [](const Format& format, const fs::path& folder) {
    const fs::path path = write_file(folder / "x", "");
    const auto check_saved = [&] {
      CHECK_EQ(status_of(path).st_uid, 111);
      CHECK_EQ(status_of(path).st_gid, 222);
      CHECK_EQ(status_of(path).st_mode & 07777, 0666);
      CHECK_EQ(plain(format.load(path)), plain(counting()));
      CHECK_EQ(files_in(folder), 1);
      write_file(path, "old");
    };
    REQUIRE_EQ(chown(path.c_str(), 111, 222), 0);
    chmod(path.c_str(), 0666);
    format.save(path);
    check_saved();
    for (const mode_t mode : {0755, 01777, 0777}) {
      chmod(folder.c_str(), mode);
      AsStranger(), format.save(path);
      check_saved();
    }
    chmod(path.c_str(), 0444);
    CHECK_REFUSED("Permission denied", (AsStranger(), format.save(path)));
    CHECK_EQ(content_of(path), "old");
  });
}

TEST_CASE("a save writes into a pipe, or into a file that is open as /dev/stdout is") {
  for_each_format("streams", [](const Format& format, const fs::path& folder) {
    const fs::path pipe = folder / "pipe";
    REQUIRE_EQ(mkfifo(pipe.c_str(), 0600), 0);
    auto received = std::async(std::launch::async, content_of, pipe);
    format.save(pipe);
    CHECK_EQ(plain(format.load(write_file(folder / "received", received.get()))), plain(counting()));
    CHECK(fs::is_fifo(pipe));

    const detail::File redirected(folder / "output", O_RDWR | O_CREAT);
    const fs::path descriptor = text("/dev/fd/", redirected.descriptor());
    fs::create_symlink(descriptor, folder / "stdout");
    format.save(folder / "stdout");
    CHECK_EQ(plain(format.load(descriptor)), plain(counting()));
    CHECK(fs::equivalent(descriptor, folder / "output"));
  });
}

TEST_CASE("a file's name may be as long as the system allows") {
  for_each_format("names", [](const Format& format, const fs::path& folder) {
    const fs::path path = folder / std::string(255, 'n');
    for (int times = 0; times < 2; ++times) format.save(path);
    CHECK_EQ(plain(format.load(path)), plain(counting()));
    CHECK_REFUSED("File name too long", format.save(folder / std::string(256, 'n')));
    CHECK_THROWS_AS(format.save(folder / "a\0b"s), FileError);
    CHECK_EQ(files_in(folder), 1);
  });
}
