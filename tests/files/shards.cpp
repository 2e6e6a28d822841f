// Models that are saved in several safetensors files, with an index.
#include <pleat/io/safetensors.hpp>

#include "folders.hpp"

using namespace test;

namespace {

const std::string index_name = "model.safetensors.index.json";

/// Returns the path of the index in a copy of the model.
fs::path copy_model(const fs::path& folder) {
  fs::copy(data / "sharded", fresh_folder(folder));
  return folder / index_name;
}

void check_model(const fs::path& index) {
  const SafetensorsFile model(index);
  const std::map<std::string, ArrayInfo> arrays{
      {"embed.weight", {"float32", {2, 3, 4}}}, {"head.bias", {"float16", {3}}}, {"scale", {"float64", {}}}};
  CHECK(model.info() == arrays);
  CHECK(safetensors_info(index) == arrays);
  CHECK_EQ(plain(model.load<float, 3>("embed.weight")), plain(counting()));
  CHECK_EQ(plain(load_safetensors<float, 1>(index, "head.bias")), Plain({3}, {1, 2, 3}));
  CHECK_EQ(safetensors_metadata(index).at("total_size"), "110");
}

}  // namespace

TEST_CASE("an index leads to each array's shard") { check_model(data / "sharded" / index_name); }

TEST_CASE("an index is read as a Windows editor saves it") {
  const fs::path index = copy_model("edited");
  std::string edited = "\xef\xbb\xbf";
  for (const char letter : content_of(index)) edited += letter == '\n' ? "\r\n" : std::string(1, letter);
  check_model(write_file(index, edited));
}

TEST_CASE("the index and the shards may be links, as in a Hugging Face cache") {
  const fs::path cache = fresh_folder("hub");
  fs::create_directories(cache / "blobs");
  fs::create_directories(cache / "snapshots/main");
  int blobs = 0;
  for (const auto& file : fs::directory_iterator(data / "sharded")) {
    const fs::path blob = fs::path("blobs") / std::to_string(++blobs);
    fs::copy(file.path(), cache / blob);
    fs::create_symlink("../.." / blob, cache / "snapshots/main" / file.path().filename());
  }
  check_model(cache / "snapshots/main" / index_name);
}

TEST_CASE("a model needs only the shards that are used, and finds them from any working folder") {
  const fs::path start = fs::current_path();
  fs::current_path(copy_model("partial").parent_path());
  fs::remove("model-00002-of-00002.safetensors");
  const SafetensorsFile model(index_name);
  fs::current_path(start);
  CHECK_EQ(model.load<double, 0>("scale").item(), 2.5);
  CHECK_REFUSED("its shard 'model-00002-of-00002.safetensors': No such file", model.load<float, 1>("head.bias"));
}

TEST_CASE("a bad index is refused") {
  const fs::path index = copy_model("bad_index");
  const auto load = [&](const std::string& json) {
    return load_safetensors<double, 0>(write_file(index, json), "scale");
  };
  const auto with_shard = [](const std::string& shard) { return R"({"weight_map": {"scale": )" + shard + "}}"; };
  const std::string first = "model-00001-of-00002.safetensors";
  CHECK_EQ(load(with_shard("\"./" + first + '"')).item(), 2.5);
  for (const std::string& path : {"../bad_index/" + first, "a/../" + first, (data / "sharded" / first).string()}) {
    CHECK_REFUSED("is not a path within the index's folder", load(with_shard('"' + path + '"')));
  }
  for (const char* shard : {"1", "null", "[]", R"("")", R"("a\u0000b")"}) {
    CHECK_REFUSED("'scale': its shard must be a file's name", load(with_shard(shard)));
  }
  CHECK_REFUSED("its shard '.': it is not a regular file", load(with_shard(R"(".")")));
  CHECK_REFUSED("it is not a safetensors file", load(with_shard('"' + index_name + '"')));
  CHECK_REFUSED("00002.safetensors': it has no array named 'scale'; it has 'head.bias'",
                load(with_shard(R"("model-00002-of-00002.safetensors")")));
  CHECK_REFUSED("'scale': the name comes twice", load(with_shard(R"("a", "scale": "b")")));
  for (const char* json : {"{}", "[]", "3", R"({"weight_map": []})"})
    CHECK_REFUSED("it has no 'weight_map'", load(json));
  for (const char* json : {"", "{", "<html>"}) CHECK_REFUSED("it is not valid JSON", load(json));
  CHECK_REFUSED("no array named 'scale'; it has none", load(R"({"weight_map": {}})"));
  CHECK_REFUSED("nested more than 32 levels deep", load(std::string(100'000, '[')));
  fs::resize_file(index, 100'000'001);
  CHECK_REFUSED("an index's limit is 100000000", SafetensorsFile(index));
  fs::remove(index);
}
