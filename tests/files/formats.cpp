// Reading and writing each format. `peers.py` writes the files that are read here, and reads those written here.
#include <fstream>
#include <pleat/io/npy.hpp>
#include <pleat/io/npz.hpp>
#include <pleat/io/safetensors.hpp>

#include "folders.hpp"

using namespace test;
using namespace std::string_literals;

namespace {

const std::string unusual_name = "größe/重み 🐈";

/// Writes the file that the tests of bad input read.
fs::path file_of(const std::string& content) { return write_file("bad", content); }

std::string little_endian(uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

fs::path npy_of(const std::string& dictionary, const std::string& elements = "") {
  return file_of("\x93NUMPY\1\0"s + little_endian(dictionary.size(), 2) + dictionary + elements);
}

fs::path npy_of(const char* type, const std::string& shape, const std::string& elements) {
  return npy_of(text("{'descr': '", type, "', 'fortran_order': False, 'shape': ", shape, "}"), elements);
}

fs::path safetensors_of(const std::string& json, const std::string& elements = "") {
  return file_of(little_endian(json.size(), 8) + json + elements);
}

std::string entry(const char* name, const char* type, const char* shape, const char* offsets) {
  return text('"', name, R"(": {"dtype": ")", type, R"(", "shape": )", shape, R"(, "data_offsets": )", offsets, '}');
}

template <class T>
std::vector<T> six() {
  if constexpr (std::is_same_v<T, bool>) {
    return {false, true, true, false, false, true};
  } else if constexpr (std::is_integral_v<T>) {
    return {0, 1, 2, 100, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
  } else {
    return {0.F, 1.F, -2.5F, 0.15625F, 96.F, -inf};
  }
}

/// Calls `action(name, six values)` for each element type.
void for_each_type(const auto& action) {
  std::apply([&]<class... Ts>(Ts...) { (action(name_of(detail::dtype_of<Ts>), six<Ts>()), ...); },
             detail::ElementTypes{});
}

}  // namespace

TEST_CASE("every element type is read, in either byte order") {
  for_each_type([]<class T>(const std::string& name, const std::vector<T>& values) {
    const Plain expected({2, 3}, values);
    CHECK_EQ(plain(load_safetensors<T, 2>(data / "arrays.safetensors", name)), expected);
    if (name == "bfloat16") return;
    CHECK_EQ(plain(load_npz<T, 2>(data / "stored.npz", name)), expected);
    CHECK_EQ(plain(load_npz<T, 2>(data / "compressed.npz", name)), expected);
  });
}

TEST_CASE("another stored type is converted") {
  const fs::path archive = data / "compressed.npz";
  CHECK_EQ(plain(load_npz<int64_t, 2>(archive, "uint32")), Plain({2, 3}, {0, 1, 2, 100, 0, 4294967295}));
  CHECK_EQ(plain(load_npz<double, 2>(archive, "uint64")), Plain({2, 3}, {0, 1, 2, 100, 0, 0x1p64}));
  CHECK_EQ(plain(load_npz<uint8_t, 2>(archive, "int16")), Plain({2, 3}, {0, 1, 2, 100, 0, 255}));
  CHECK_EQ(plain(load_npz<bool, 2>(archive, "float16")), Plain({2, 3}, {0, 1, 1, 1, 1, 1}));
  CHECK_EQ(plain(load_npz<Half, 2>(archive, "float64")), Plain({2, 3}, six<float>()));
  CHECK_EQ(plain(load_safetensors<float, 2>(data / "arrays.safetensors", "bfloat16")), Plain({2, 3}, six<float>()));
  CHECK_EQ(plain(load_npy<int32_t, 0>(data / "scalar.npy")), Plain({}, {2}));
  CHECK_EQ(plain(load_npy<uint8_t, 1>(npy_of("|b1", "(2,)", "\0\7"s))), Plain({2}, {0, 1}));
  CHECK_EQ(plain(load_npy<bool, 1>(npy_of("|b1", "(2,)", "\0\7"s))), Plain({2}, {0, 1}));

  std::vector<int> cycle(100'000);
  for (int i = 0; i < 100'000; ++i) cycle[i] = i % 7;
  CHECK(plain(load_npz<float, 1>(archive, "long")) == Plain({100'000}, cycle));
}

TEST_CASE("each header version and order is loaded and mapped") {
  for (const std::string name : {"version1.npy", "version2.npy", "version3.npy", "fortran.npy"}) {
    CAPTURE(name);
    CHECK_EQ(plain(load_npy<float, 3>(data / name)), plain(counting()));
    CHECK(load_npy<float, 3>(data / name).is_contiguous());
    CHECK_EQ(plain(map_npy<float, 3>(data / name)), plain(counting()));
    CHECK(npy_info(data / name) == ArrayInfo{"float32", {2, 3, 4}});
  }
  CHECK_EQ(plain(load_npy<float, 3>(data / "big_endian.npy")), plain(counting()));
  CHECK_EQ(plain(map_npy<double, 0>(data / "scalar.npy")), Plain({}, {2.5}));
  CHECK_EQ(plain(load_npy<float, 2>(data / "empty.npy")), Plain({3, 0}, {}));
  CHECK_EQ(plain(map_npy<float, 2>(data / "empty.npy")), Plain({3, 0}, {}));
  static_assert(std::is_same_v<decltype(map_npy<float, 2>("")), Tensor<const float, 2>>);
}

TEST_CASE("headers of other writers are read, and unaligned elements") {
  const Plain expected({2}, {1, 515});
  for (std::string header : {"{u'descr': u'int16', u'fortran_order': False, u'shape': (2,)}",
                             "{'descr': '<h', 'fortran_order': False, 'shape': (2,)}",
                             R"({"shape":(2,),"fortran_order":False,"descr":"=i2"} )",
                             "{'descr': 'i2', 'fortran_order': True, 'shape': (2L,), }\n",
                             " {\r\n\t'descr' : '<i2' ,'fortran_order':False,'shape':( 2 , ),}   "}) {
    CAPTURE(header);
    header.resize(header.size() | 1, ' ');
    CHECK_EQ(plain(load_npy<int16_t, 1>(npy_of(header, "\1\0\3\2"s))), expected);
    CHECK_REFUSED("its elements are not aligned", map_npy<int16_t, 1>("bad"));
  }
  const std::string json = "\n{" + entry("a", "U8", "[]", "[0, 1]") + "," + entry("b", "I16", "[2]", "[1, 5]") + "}";
  CHECK_EQ(plain(load_safetensors<int16_t, 1>(safetensors_of(json, "\7\1\0\3\2"s), "b")), expected);
}

TEST_CASE("archives hold rank 0, empty arrays and any name, and are listed") {
  for (const fs::path& path : {data / "stored.npz", data / "compressed.npz"}) {
    CHECK_EQ(plain(load_npz<double, 0>(path, "scalar")), Plain({}, {2.5}));
    CHECK_EQ(plain(load_npz<float, 2>(path, "empty")), Plain({3, 0}, {}));
    CHECK_EQ(plain(load_npz<float, 3>(path, unusual_name)), plain(counting()));
  }
  const fs::path path = data / "arrays.safetensors";
  CHECK_EQ(plain(load_safetensors<double, 0>(path, "scalar")), Plain({}, {2.5}));
  CHECK_EQ(plain(load_safetensors<float, 2>(path, "empty")), Plain({3, 0}, {}));
  CHECK_EQ(plain(load_safetensors<float, 3>(path, unusual_name)), plain(counting()));
  CHECK(safetensors_metadata(path) == std::map{std::pair{"format"s, "np"s}, {"für", "🐈"}});

  auto arrays = safetensors_info(path);
  CHECK_EQ(arrays.size(), 17);
  CHECK(arrays[unusual_name] == ArrayInfo{"float32", {2, 3, 4}});
  CHECK(arrays["complex"] == ArrayInfo{"C64", {1}});
  arrays = npz_info(data / "stored.npz");
  CHECK_EQ(arrays.size(), 18);
  CHECK(arrays["uint64"] == ArrayInfo{"uint64", {2, 3}});
  CHECK(arrays["records"] == ArrayInfo{"records", {2}});
}

TEST_CASE("what is saved is loaded again") {
  const fs::path folder = fresh_folder("written");
  std::vector<NamedTensor> tensors;
  const auto add = [&](std::string name, const auto& x) {
    tensors.push_back({name, x});
    std::replace(name.begin(), name.end(), '/', ' ');
    save_npy(folder / (name + ".npy"), x);
  };
  for_each_type([&](const std::string& name, const auto& values) { add(name, from_vector(values, 2, 3)); });
  add("scalar", tensor(2.5));
  add("empty", empty(3, 0));
  add(unusual_name, map_npy<float, 3>(data / "fortran.npy"));
  save_npz(folder / "stored.npz", tensors);
  save_npz(folder / "compressed.npz", tensors, {.compress = true});
  save_safetensors(folder / "arrays.safetensors", tensors, {{"für", "🐈"}});
  save_npz(folder / "nothing.npz", {});
  save_safetensors(folder / "nothing.safetensors", {});

  for_each_type([&]<class T>(const std::string& name, const std::vector<T>& values) {
    const Plain expected({2, 3}, values);
    CHECK_EQ(plain(load_npy<T, 2>(folder / (name + ".npy"))), expected);
    CHECK_EQ(plain(load_npz<T, 2>(folder / "stored.npz", name)), expected);
    CHECK_EQ(plain(load_npz<T, 2>(folder / "compressed.npz", name)), expected);
    CHECK_EQ(plain(load_safetensors<T, 2>(folder / "arrays.safetensors", name)), expected);
  });
  CHECK_EQ(plain(load_npz<float, 3>(folder / "stored.npz", unusual_name)), plain(counting()));
  CHECK_EQ(content_of(folder / "scalar.npy"), content_of(data / "scalar.npy"));
  CHECK(npz_info(folder / "nothing.npz").empty());
  CHECK(safetensors_info(folder / "nothing.safetensors").empty());
}

TEST_CASE("windows slide over a file that is larger than memory") {
  // The file is a hole, which takes no room on the disk, with four numbers at its end.
  const int64_t size = 2 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const fs::path path = npy_of("|u1", text('(', size, ",)"), "");
  fs::resize_file(path, fs::file_size(path) + size - 4);
  std::ofstream(path, std::ios::app) << "\1\2\3\4";
  CHECK_REFUSED(text("it needs ", size, " bytes of memory"), load_npy<uint8_t, 1>(path));
  const auto sums = map_npy<uint8_t, 1>(path).unfold(0, 3, 1).sum(-1);
  fs::remove(path);
  CHECK_EQ(plain(sums(Slice{-5}).eval()), Plain({5}, {0, 1, 3, 6, 9}));
}

TEST_CASE("a bad npy file is refused, with its name and the cause") {
  const auto load = load_npy<float, 1>;
  CHECK_REFUSED("load_npy: missing: No such file or directory", load("missing"));
  CHECK_REFUSED("load_npy: .: it is not a regular file", load("."));
  CHECK_REFUSED("load_npy: bad: it is empty", load(file_of("")));
  CHECK_REFUSED("it lacks NumPy's signature", load(file_of("1.0, 2.0, 3.0\n")));
  CHECK_REFUSED("it is pickled", load(file_of("\x80\4\x95 and so on")));
  CHECK_REFUSED("pickled Python objects", load(data / "objects.npy"));
  CHECK_REFUSED("it is a zip archive", load(data / "stored.npz"));
  CHECK_REFUSED("version 4.0", load(file_of("\x93NUMPY\4\0"s)));
  CHECK_REFUSED("claims 4294967295 bytes, and the limit is 1048576", load(file_of("\x93NUMPY\2\0\xff\xff\xff\xff"s)));
  CHECK_REFUSED("it has shape [2, 3, 4], not one of rank 1", load(data / "version1.npy"));
  CHECK_REFUSED("of type '<c8'", load(npy_of("<c8", "(0,)", "")));
  CHECK_REFUSED("truncated: float32 of shape [1000000000000] takes 4000000000000 bytes, but there are 4",
                load(npy_of("<f4", "(1000000000000,)", "1234")));
  CHECK_REFUSED("past the limit of 2^59", load(npy_of("<f4", "(4294967296, 4294967296)", "")));
  for (const char* shape : {"(-1,)", "(99999999999999999999,)", "(,)", "(x,)"}) {
    CHECK_REFUSED("expected an extent", load(npy_of("<f4", shape, "")));
  }
  CHECK_REFUSED("expected ) at '.5,)}'", load(npy_of("<f4", "(1.5,)", "")));
  CHECK_REFUSED("the key 'shape' twice", load(npy_of("<f4", "(0,), 'shape': (0,)", "")));
  CHECK_REFUSED("the unknown key 'x'", load(npy_of("<f4", "(0,), 'x': 1", "")));
  CHECK_REFUSED("lacks the key 'fortran_order'", load(npy_of("{'descr': '<f4', 'shape': (0,)}")));
  CHECK_REFUSED("it holds float32, which cannot be mapped as int32", map_npy<int32_t, 3>(data / "version1.npy"));
  CHECK_REFUSED("it is big-endian", map_npy<float, 3>(data / "big_endian.npy"));

  const std::string whole = content_of(data / "version2.npy");
  for (size_t size = 1; size < whole.size(); ++size) {
    CHECK_REFUSED("npy_info: bad: it is truncated", npy_info(file_of(whole.substr(0, size))));
  }
}

TEST_CASE("a bad npz file is refused") {
  const auto load = load_npz<float, 3>;
  CHECK_REFUSED("no array named 'x'; it has 'bool', 'complex', 'empty', 'float16', 'float32' and 13 more",
                load(data / "stored.npz", "x"));
  CHECK_REFUSED("stored.npz: 'objects': its elements are of type 'pickled", load(data / "stored.npz", "objects"));
  CHECK_REFUSED("not a zip archive", load(data / "version1.npy", "x"));
  CHECK_REFUSED("it is empty", load(file_of(""), "x"));

  for (const bool compress : {false, true}) {
    CAPTURE(compress);
    save_npz("bad", {{"x", counting()}}, {.compress = compress});
    const std::string whole = content_of("bad");
    // Overwrites a field of the entry's record in the archive's directory.
    const auto with = [&](int offset, uint64_t value, int width) {
      return file_of(std::string(whole).replace(whole.rfind("PK\1\2") + offset, width, little_endian(value, width)));
    };
    CHECK_REFUSED("load_npz: bad: 'x': it claims 4000000000 bytes", load(with(24, 4'000'000'000, 4), "x"));
    CHECK_REFUSED("it is damaged: CRC error", load(with(16, 1, 4), "x"));
    CHECK_REFUSED("method 12", load(with(10, 12, 2), "x"));
    CHECK_REFUSED("truncated", load(file_of(whole.substr(0, whole.size() - 30)), "x"));
  }
}

TEST_CASE("a bad safetensors file is refused") {
  const auto load = [](const fs::path& path) { return load_safetensors<float, 1>(path, "x"); };
  const auto of = [](const std::string& entries, int size) {
    return safetensors_of("{" + entries + "}", std::string(size, '\0'));
  };
  const std::string x = entry("x", "F32", "[2]", "[0, 8]");
  CHECK_EQ(plain(load(of(x + R"(, "__metadata__": null)", 8))), Plain({2}, {0, 0}));
  CHECK_REFUSED("load_safetensors: bad: it is truncated: its data takes 8 bytes, but there are 7", load(of(x, 7)));
  CHECK_REFUSED("longer than its header says", load(of(x, 9)));
  CHECK_REFUSED("'x': the name comes twice", load(of(x + "," + x, 8)));
  CHECK_REFUSED("overlap at offset 4", load(of(x + "," + entry("y", "F32", "[2]", "[4, 12]"), 12)));
  CHECK_REFUSED("covers offset 0", load(of(entry("x", "F32", "[2]", "[4, 12]"), 12)));
  CHECK_REFUSED("takes 4000000000000 bytes", load(of(entry("x", "F32", "[1000000000000]", "[0, 8]"), 8)));
  CHECK_REFUSED("'x': it is longer than its header says", load(of(entry("x", "F32", "[1]", "[0, 8]"), 8)));
  CHECK_REFUSED("past the limit", load(of(entry("x", "F32", "[4294967296, 4294967296]", "[0, 0]"), 0)));
  CHECK_REFUSED("not a start and an end", load(of(entry("x", "F32", "[2]", "[8, 0]"), 8)));
  for (const char* shape : {"[-2]", "[2.5]", "2", "[18446744073709551615]", "[true]"}) {
    CHECK_REFUSED("its shape must be a list of whole numbers", load(of(entry("x", "F32", shape, "[0, 8]"), 8)));
  }
  CHECK_REFUSED("of type 'F8_E4M3'", load(of(entry("x", "F8_E4M3", "[2]", "[0, 2]"), 2)));
  CHECK_REFUSED("key 'dtype' not found", load(of(R"("x": {})", 0)));
  CHECK_REFUSED("'x': its description is malformed", load(of(R"("x": [])", 0)));
  CHECK_REFUSED("'__metadata__': its description is malformed", load(of(R"("__metadata__": {"a": 1})", 0)));
  CHECK_REFUSED("no array named 'x'; it has none", load(of("", 0)));
  CHECK_REFUSED("not valid JSON", load(of("\"x\"", 0)));
  CHECK_REFUSED("nested more deeply", load(of("\"x\":" + std::string(100'000, '['), 0)));
  CHECK_REFUSED("nested more deeply", load(of(R"("x": {"y": {}})", 0)));
  CHECK_REFUSED("not a JSON object", load(safetensors_of("[]")));
  CHECK_REFUSED("it is not a safetensors file, or is damaged", load(data / "stored.npz"));
  CHECK_REFUSED("the header should have 99 bytes", load(file_of(little_endian(99, 8) + "{}")));
}
