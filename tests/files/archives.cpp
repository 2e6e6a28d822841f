// Files of many arrays: which arrays they hold, opening them once, and reading them again after a change.
#include <future>
#include <pleat/io/npz.hpp>
#include <pleat/io/safetensors.hpp>
#include <thread>

#include "folders.hpp"
#include "support/allocations.hpp"

using namespace test;

namespace {

struct Npz {
  using File = NpzFile;
  static constexpr const char* name = "npz";
  static constexpr auto load = load_npz<double, 0>;
  static constexpr auto info = npz_info;
  static void save(const fs::path& path, const std::vector<NamedTensor>& tensors) { save_npz(path, tensors); }
};

struct Safetensors {
  using File = SafetensorsFile;
  static constexpr const char* name = "safetensors";
  static constexpr auto load = load_safetensors<double, 0>;
  static constexpr auto info = safetensors_info;
  static void save(const fs::path& path, const std::vector<NamedTensor>& tensors) { save_safetensors(path, tensors); }
};

/// Each number under its own name.
std::vector<NamedTensor> numbers_below(int count) {
  std::vector<NamedTensor> tensors;
  tensors.reserve(count);
  for (int i = 0; i < count; ++i) tensors.push_back({std::to_string(i), tensor(1.0 * i)});
  return tensors;
}

/// A header is remembered only once a later write would give its file another time stamp.
void let_stamp_age(const fs::path& path) {
  const bool whole_seconds = detail::File(path).status().st_ctim.tv_nsec == 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(whole_seconds ? 2100 : 50));
}

}  // namespace

TEST_CASE("an npy file gives its first array") {
  const fs::path path = data / "two_arrays.npy";
  CHECK_EQ(plain(load_npy<float, 3>(path)), plain(counting()));
  CHECK_EQ(plain(map_npy<float, 3>(path)), plain(counting()));
  CHECK(npy_info(path) == ArrayInfo{"float32", {2, 3, 4}});
}

TEST_CASE("an npz file has the arrays that NumPy finds in it") {
  const fs::path path = data / "untidy.npz";
  std::map<std::string, double> found;
  for (const auto& [name, array] : npz_info(path)) found[name] = Npz::load(path, name).item();
  const std::map<std::string, double> expected{{"a", 1},     {"bare", 2}, {"folder/inner", 3}, {"trailing", 4},
                                               {"again", 5}, {"both", 6}, {"other.bin", 7}};
  CHECK(found == expected);
  CHECK_EQ(Npz::load(path, "a.npy").item(), 1);
  for (const char* name : {"notes.txt", "__MACOSX/._a", "folder/", "nothing", "licence", "missing"}) {
    CHECK_FALSE(NpzFile(path).contains(name));
  }
  CHECK_REFUSED("'notes.txt': it is not an npy file", Npz::load(path, "notes.txt"));
  CHECK_REFUSED("no array named 'x'; it has 'a', 'again', 'bare', 'both', 'folder/inner' and 2", Npz::load(path, "x"));
}

TEST_CASE("names that end in .npy come back as they were saved") {
  save_npz("suffixes.npz", {{"x", tensor(1.0)}, {"x.npy", tensor(2.0)}});
  CHECK_EQ(npz_info("suffixes.npz").size(), 2);
  CHECK_EQ(Npz::load("suffixes.npz", "x").item(), 1);
  CHECK_EQ(Npz::load("suffixes.npz", "x.npy").item(), 2);
}

TEST_CASE("damage is found in a member that goes on after its array, and spoils no other member") {
  const fs::path path = write_file("damaged.npz", "");
  const detail::NpyImage image(tensor(1.0));
  const std::string longer = std::string(image.elements.bytes) + "and more";
  detail::ZipWriter archive(path);
  archive.add("x.npy", image.header, longer, false);
  archive.add("y.npy", image.header, image.elements.bytes, false);
  archive.close();
  std::string bytes = content_of(path);
  bytes[bytes.find(longer)] = '\1';
  const NpzFile file(write_file(path, bytes));
  CHECK_REFUSED("NpzFile: damaged.npz: 'x': it is damaged: CRC error", file.load<double, 0>("x"));
  CHECK_EQ(file.load<double, 0>("y").item(), 1);
}

TEST_CASE("a read that the system refuses does not spoil an archive's remembered directory") {
  const fs::path path = write_file("unreadable.npz", content_of(data / "stored.npz"));
  const detail::File file(path);
  detail::ZipReader archive(file);
  const auto header = [](detail::Reader& reader) { return detail::read_npy_header(reader).info(); };
  CHECK_THROWS_AS(archive.read(detail::File(path, O_WRONLY), "scalar.npy", header), std::system_error);
  CHECK(archive.read(file, "scalar.npy", header) == ArrayInfo{"float64", {}});
}

TEST_CASE("an open file gives what the functions give") {
  const NpzFile archive(data / "compressed.npz");
  CHECK(archive.info() == npz_info(data / "compressed.npz"));
  CHECK_EQ(plain(archive.load<int64_t, 2>("uint32")), Plain({2, 3}, {0, 1, 2, 100, 0, 4294967295}));

  const SafetensorsFile file(data / "arrays.safetensors");
  CHECK(file.info() == safetensors_info(data / "arrays.safetensors"));
  CHECK(file.info("bfloat16") == ArrayInfo{"bfloat16", {2, 3}});
  CHECK_EQ(file.metadata().at("format"), "np");
  CHECK(file.contains("scalar"));
  CHECK_FALSE(file.contains("__metadata__"));
  CHECK_EQ(file.load<float, 0>("scalar").item(), 2.5);
  CHECK_REFUSED("arrays.safetensors: it has no array named 'x'", file.info("x"));
  CHECK_REFUSED("SafetensorsFile: missing: No such file or directory", SafetensorsFile("missing"));
}

TEST_CASE_TEMPLATE("an open file outlasts a save, and refuses to read what overwrote it", Format, Npz, Safetensors) {
  const fs::path path = text("open.", Format::name);
  Format::save(path, numbers_below(3));
  const typename Format::File first(path);
  Format::save(path, {{"2", tensor(7.0)}});
  const typename Format::File second(path);
  CHECK_EQ(first.template load<double, 0>("2").item(), 2);
  CHECK_EQ(second.template load<double, 0>("2").item(), 7);
  write_file(path, content_of(path) + "?");
  CHECK_REFUSED("it has been overwritten since it was opened", second.template load<double, 0>("2"));
}

TEST_CASE_TEMPLATE("threads share a file", Format, Npz, Safetensors) {
  const fs::path path = text("shared.", Format::name);
  Format::save(path, numbers_below(100));
  const typename Format::File file(path);
  const auto total = [&] {
    double sum = 0;
    for (const auto& [name, array] : file.info()) {
      sum += *file.template load<double, 0>(name).data() + *Format::load(path, name).data();
    }
    return sum;
  };
  std::array<std::future<double>, 4> totals;
  for (auto& each : totals) each = std::async(std::launch::async, total);
  for (auto& each : totals) CHECK_EQ(each.get(), 9900);
}

TEST_CASE_TEMPLATE("loading every array by name is linear, and keeps no file open", Format, Npz, Safetensors) {
  const auto open_files = [] { return std::distance(fs::directory_iterator("/dev/fd"), {}); };
  const auto cost = [](int count) {
    const std::array<fs::path, 2> paths{text("many_a.", Format::name), text("many_b.", Format::name)};
    for (const fs::path& path : paths) Format::save(path, numbers_below(count));
    let_stamp_age(paths[1]);
    return bytes_allocated_in([&] {
      for (const auto& [name, array] : Format::info(paths[0])) {
        for (const fs::path& path : paths) CHECK_EQ(*Format::load(path, name).data(), std::stod(name));
      }
    });
  };
  const auto before = open_files();
  CHECK_LT(cost(200), 5 * cost(50));
  CHECK_EQ(open_files(), before);
}

TEST_CASE_TEMPLATE("a file that has changed is read anew", Format, Npz, Safetensors) {
  // The two versions have one size, and only their headers tell them apart.
  const fs::path path = text("changing.", Format::name);
  const auto save_version = [&](int i) {
    Format::save(path, {{i ? "b" : "a", tensor(0.0)}, {i ? "a" : "b", tensor(1.0)}});
  };
  std::array<std::string, 2> versions;
  for (int i = 0; i < 2; ++i) versions[i] = (save_version(i), content_of(path));
  const std::array<std::function<void(int)>, 3> changes{save_version, [&](int i) { write_file(path, versions[i]); },
                                                        [&](int i) {
                                                          const auto time = fs::last_write_time(path);
                                                          fs::last_write_time(write_file(path, versions[i]), time);
                                                        }};
  for (const auto& change : changes) {
    for (int i = 0; i < 20; ++i) {
      change(i % 2);
      if (i == 10) let_stamp_age(path);
      CHECK_EQ(Format::load(path, "a").item(), i % 2);
    }
  }
  fs::remove(path);
  CHECK_REFUSED("No such file or directory", Format::load(path, "a"));
}

TEST_CASE("a destructor may load after the thread's remembered headers are gone") {
  struct LastAct {
    double* result;
    ~LastAct() { *result = *Npz::load(data / "stored.npz", "scalar").data(); }
  };
  double first = 0;
  double last = 0;
  std::thread([&] {
    thread_local const LastAct act{&last};
    first = *Npz::load(data / "stored.npz", "scalar").data();
  }).join();
  CHECK_EQ(first, 2.5);
  CHECK_EQ(last, 2.5);
}
