// Evaluating in a forked child and in destructors, and the random numbers of different processes.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <pleat/pleat.hpp>
#include <thread>

using namespace pleat;

// Each is in a shared library of its own, which hides all other names.
extern "C" int64_t first_library();
extern "C" int64_t second_library();
extern "C" bool first_library_fuses();
extern "C" bool second_library_fuses();

namespace {

/// It needs threads, a plan, scratch, a trace and random numbers.
bool evaluates() {
  const Tensor x = randint(3, 4, 512, 1024);
  x.copy_(map([](auto v) { return v * 2; }, x));
  return x.sum().item() == 6 * x.numel();
}

struct EvaluatesLast {
  ~EvaluatesLast() {
    if (!evaluates()) std::_Exit(1);
  }
};

// It is destroyed after all that pleat makes when it is first used.
const EvaluatesLast at_exit;

/// Whether `check` passes in a forked child, which then exits as a program does.
bool passes_in_child(const std::function<bool()>& check) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    std::exit(check() ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

int64_t draw() { return randint(0, INT64_MAX, 1).at(0); }

int64_t drawn_in_child() {
  std::FILE* const file = std::tmpfile();
  CHECK(passes_in_child([&] { return std::fprintf(file, "%s", std::to_string(draw()).c_str()) > 0; }));
  std::rewind(file);
  long long number = 0;
  CHECK_EQ(std::fscanf(file, "%lld", &number), 1);
  std::fclose(file);
  return number;
}

}  // namespace

// It comes first, before this process has a generator or a seed.
TEST_CASE("processes draw different numbers until they are given a seed") {
  CHECK_NE(drawn_in_child(), drawn_in_child());
  draw();
  CHECK_NE(drawn_in_child(), drawn_in_child());
  manual_seed(1);
  CHECK_EQ(drawn_in_child(), drawn_in_child());
}

TEST_CASE("libraries share one generator and one limit of threads") {
  manual_seed(7);
  const std::array expected{draw(), draw()};
  manual_seed(7);
  CHECK_EQ(first_library(), expected[0]);
  CHECK_EQ(second_library(), expected[1]);
#ifdef _OPENMP
  CHECK_EQ(get_num_threads(), 3);
#endif
}

TEST_CASE("libraries that hide their kernels get the same plans") {
  CHECK(first_library_fuses());
  CHECK(second_library_fuses());
}

TEST_CASE("a forked child evaluates on threads, and so do its own child and its parent") {
  set_num_threads(2);
  REQUIRE(evaluates());
  CHECK(passes_in_child([] { return evaluates() && passes_in_child(evaluates); }));
  CHECK(evaluates());
}

TEST_CASE("a thread evaluates while it ends") {
  bool first = false;
  std::thread([&] {
    thread_local const EvaluatesLast at_thread_end;
    first = evaluates();
  }).join();
  CHECK(first);
}
