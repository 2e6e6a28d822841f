// A question is a line of Python and its inputs, separated by tabs. A line of the recording is the question's hash,
// its Python and the answer. Values are written as their type, rank, extents and elements.
#include "torch.hpp"

#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <map>
#include <sstream>

namespace test {
namespace {

std::string hash_of(const std::string& question) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const unsigned char byte : question) hash = (hash ^ byte) * 0x100000001b3U;
  return text(std::hex, hash);
}

Values parse(const std::string& answer) {
  std::istringstream words(answer);
  Values values;
  size_t rank = 0;
  words >> values.type >> rank;
  values.shape.resize(rank);
  for (int64_t& extent : values.shape) words >> extent;
  for (std::string word; words >> word;) values.elements.push_back(std::stold(word));
  return values;
}

std::map<std::string, std::string> read_recording() {
  std::map<std::string, std::string> answers;
  const char* other = std::getenv("PLEAT_RECORDING");
  std::ifstream file(other != nullptr ? other : PLEAT_RECORDING);
  for (std::string line; std::getline(file, line);) {
    answers[line.substr(0, line.find('\t'))] = line.substr(line.rfind('\t') + 1);
  }
  return answers;
}

}  // namespace

void Torch::add_input(const Values& input) {
  inputs_ += text('\t', input.type, ' ', input.shape.size());
  for (const int64_t extent : input.shape) inputs_ += text(' ', extent);
  for (const long double element : input.elements) inputs_ += text(' ', std::setprecision(19), element);
}

std::string Torch::disagreement(const std::string& python, const std::function<Values()>& ours) const {
  const std::string question = python + inputs_;
  if (const char* path = std::getenv("PLEAT_QUESTIONS")) {
    std::ofstream(path, std::ios::app) << hash_of(question) << '\t' << question << '\n';
    return "";
  }
  static const std::map<std::string, std::string> answers = read_recording();
  const auto answer = answers.find(hash_of(question));
  if (answer == answers.end()) return python + ": not recorded; run tests/record.py";

  const Values theirs = parse(answer->second);
  try {
    const std::string found = difference(ours(), theirs);
    return found.empty() ? "" : python + ": " + found;
  } catch (const Error& error) {
    return theirs.type == "error" ? "" : python + ": " + error.what();
  }
}

std::string Torch::misprint(const std::string& python, const std::string& ours) const {
  const std::string found = disagreement("torch.tensor(list(str(" + python + ").encode()))", [&] {
    return Values{"int64", {std::ssize(ours)}, {ours.begin(), ours.end()}};
  });
  return found.empty() ? "" : found + " in\n" + ours;
}

}  // namespace test
