// The functions of NVRTC that pleat calls. A binary is the name of its target, a space, and what `compile` gives.
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <string>

#include "compiler.hpp"

struct _nvrtcProgram {
  std::string source;
  std::string cubin{};
  std::string ptx{};
};

namespace {

constexpr std::array architectures{75, 80, 90};

nvrtcResult give_size(const std::string& bytes, size_t* size) {
  *size = bytes.size();
  return NVRTC_SUCCESS;
}

nvrtcResult give_bytes(const std::string& bytes, char* to) {
  bytes.copy(to, bytes.size());
  return NVRTC_SUCCESS;
}

}  // namespace

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = architectures.size();
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* all) {
  std::copy(architectures.begin(), architectures.end(), all);
  return NVRTC_SUCCESS;
}

// The version keeps these kernels apart from real ones in a cache, and from those of an older header.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  static const size_t hash = std::hash<std::string>{}(PLEAT_HOST_COMPILER + emulator::contents_of(PLEAT_DEVICE_HEADER));
  *major = 0;
  *minor = static_cast<int>(hash % 1'000'000'000);
  return NVRTC_SUCCESS;
}

const char* nvrtcGetErrorString(nvrtcResult /*result*/) { return "refused by the host's compiler"; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int /*headers*/,
                               const char* const* /*texts*/, const char* const* /*names*/) {
  *program = new _nvrtcProgram{source};
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete *program;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/, const char* const* options) {
  const std::string name = std::strchr(options[0], '=') + 1;
  const auto target = emulator::Target::of(name.c_str());
  if (std::count(architectures.begin(), architectures.end(), target.architecture) == 0)
    return NVRTC_ERROR_INVALID_OPTION;
  const std::string object = emulator::compile(program->source);
  (target.is_ptx ? program->ptx : program->cubin) = name + ' ' + object;
  return object.empty() ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) { return give_size(program->cubin, size); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* bytes) { return give_bytes(program->cubin, bytes); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t* size) { return give_size(program->ptx, size); }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* bytes) { return give_bytes(program->ptx, bytes); }

// The compiler has printed its messages, so the log is the source that they refer to.
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) { return give_size(program->source, size); }
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* bytes) { return give_bytes(program->source, bytes); }
