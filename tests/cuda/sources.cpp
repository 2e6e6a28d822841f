// Prints the generated source of the last few kernels after a failure or a crash. With PLEAT_ALL_SOURCES set, it prints
// each kernel before its first launch, for tools whose findings do not fail a check.
#include <doctest/doctest.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <pleat/cuda/codegen/prelude.hpp>
#include <pleat/cuda/runtime/observer.hpp>
#include <set>
#include <string>
#include <vector>

namespace {

/// A comparison runs the kernels of both its sides, and the copies that fetch their values.
constexpr size_t kept_sources = 5;

std::mutex mutex;
std::vector<std::string> recent;

void print(const std::string& source) {
  using pleat::detail::gpu::prelude;
  const size_t start = source.find(prelude) + prelude.size();
  std::printf("// A generated kernel, without the prelude:%s\n", source.c_str() + start);
  std::fflush(stdout);
}

void remember(const std::string& source) {
  static const bool prints_all = std::getenv("PLEAT_ALL_SOURCES") != nullptr;
  static std::set<std::string> printed;
  const std::lock_guard lock(mutex);
  if (prints_all && printed.insert(source).second) print(source);
  std::erase(recent, source);
  if (recent.size() == kept_sources) recent.erase(recent.begin());
  recent.push_back(source);
}

/// doctest tells its listeners first, so the kernels come before the failed check, and the latest is nearest to it.
void print_recent() {
  // A signal may have stopped the thread that holds the lock.
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return;
  for (const std::string& source : recent) print(source);
  recent.clear();
}

struct SourceListener final : doctest::IReporter {
  explicit SourceListener(const doctest::ContextOptions& /*options*/) {
    pleat::detail::gpu::source_observer = remember;
  }

  void log_assert(const doctest::AssertData& check) override {
    if (check.m_failed) print_recent();
  }
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override { print_recent(); }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*statistics*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*statistics*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
};

}  // namespace

DOCTEST_REGISTER_LISTENER("sources", 0, SourceListener);
