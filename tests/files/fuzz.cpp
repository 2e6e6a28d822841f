// libFuzzer's way into the npy header. Bytes are either refused with an `Error`, or describe no more than follows them.
#include <cstdlib>
#include <pleat/io/npy_header.hpp>

using namespace pleat::detail;

namespace {

StoredArray parse(std::string_view bytes, int64_t& remaining) {
  Reader reader(std::ssize(bytes), [&](void* to, int64_t wanted) {
    const size_t count = bytes.copy(static_cast<char*>(to), wanted);
    bytes.remove_prefix(count);
    return static_cast<int64_t>(count);
  });
  StoredArray array = read_npy_header(reader);
  remaining = reader.remaining();
  return array;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  StoredArray array;
  int64_t remaining = 0;
  try {
    array = parse({data, size}, remaining);
  } catch (const pleat::Error&) {
    return 0;
  }
  if (array.type == nullptr) return 0;
  const std::string rewritten = npy_header(*array.type, array.shape) + std::string(remaining, '\0');
  if (array.bytes() > remaining || parse(rewritten, remaining).info() != array.info()) std::abort();
  return 0;
}
