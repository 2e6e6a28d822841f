// Writes a schedule out for people to read.
#pragma once

#include <algorithm>
#include <ostream>
#include <pleat/plan/plan.hpp>
#include <pleat/plan/schedule.hpp>
#include <sstream>
#include <string>
#include <vector>

namespace pleat::detail {

class Description {
 public:
  static Plan of(const Schedule& schedule, int threads) {
    Description description(schedule);
    Plan plan{.vector_width = lanes, .loops = {}};
    for (const int id : schedule.temporaries) plan.temporary_bytes += schedule.stages[id].bytes();
    for (const Pass& pass : schedule.passes) {
      if (description.sweeps_memory(pass)) ++plan.passes;
      plan.scratch_bytes = std::max(plan.scratch_bytes, pass.scratch_bytes + tuning.pack_bytes);
      plan.threads = std::max(plan.threads, pass.threads(threads));
      description.write_pass(pass);
    }
    plan.loops = description.text_.str();
    return plan;
  }

 private:
  explicit Description(const Schedule& schedule) : stages_(schedule.stages) {
    int inputs = 0;
    int scratch = 0;
    int outputs = 0;
    int temporaries = 0;
    for (int id = 0; id < std::ssize(stages_); ++id) {
      const bool temporary = std::count(schedule.temporaries.begin(), schedule.temporaries.end(), id) > 0;
      names_.push_back(stages_[id].kind == StageKind::load ? text("in", inputs++)
                       : temporary                         ? text("temporary", temporaries++)
                       : stages_[id].stored()              ? text("out", outputs++)
                                                           : text("s", scratch++));
    }
  }

  /// A pass that only finishes a reduction from its few partial results is not counted as one.
  bool sweeps_memory(const Pass& pass) const {
    int64_t merged = 0;
    int64_t largest = 0;
    for (const int id : pass.members) {
      const Stage& stage = stages_[id];
      int64_t& work = merges_parts(stages_, stage) ? merged : largest;
      work = std::max(work, product(stage.extents));
    }
    return largest > merged;
  }

  void write_pass(const Pass& pass) {
    const Stage& root = stages_[pass.roots[0]];
    text_ << "for each of " << pass.tiles << (pass.tiles == 1 ? " tile " : " tiles ") << pass.tile << " of "
          << Dims(root.extents.first(root.rank)) << ":\n";
    write_loop(pass, Step::tile_loop, "  ");
  }

  void write_loop(const Pass& pass, int loop, const std::string& indent) {
    for (const int id : pass.members) {
      const Stage& stage = stages_[id];
      const Step& step = pass.steps[id];
      if (step.loop != loop) continue;
      const Dims taps = stage.tap_extents();
      const bool chunked = step.chunk != taps && !step.inside.empty();
      if (chunked) text_ << indent << "for each chunk " << step.chunk << " of " << taps << ":\n";
      const std::string inner = chunked ? indent + "  " : indent;
      write_loop(pass, id, inner);
      text_ << inner << names_[id] << step.box << " = ";
      write_formula(stage);
      if (stage.reduces()) text_ << " over " << taps;
      if (stage.multiplies) text_ << ", a matrix product";
      if (pass.steps[id].deferred) text_ << ", only at the borders";
      if (stage.reduces_along_vectors()) text_ << ", vectors along the taps";
      text_ << '\n';
    }
  }

  void write_formula(const Stage& stage) {
    const Access* operand = stage.operands.data();
    const Token* token = stage.kernel != nullptr ? stage.kernel->tokens.data() : nullptr;
    if (stage.kind == StageKind::compute) return write_term(token, operand);
    constexpr std::array kinds{"load", "iota", "",       "copy", "pad",  "regroup",
                               "fold", "join", "gather", "scan", "sort", "scatter"};
    text_ << kinds[static_cast<int>(stage.kind)] << '(';
    if (stage.kind == StageKind::fold && stage.computes_windows()) {
      write_term(token, operand);
    } else {
      for (size_t i = 0; i < stage.operands.size(); ++i) text_ << (i > 0 ? ", " : "") << names_[operand[i].source];
    }
    text_ << ')';
  }

  void write_term(const Token*& next, const Access*& operand) {
    const Token token = *next++;
    if (token.name == std::string("x")) {
      text_ << names_[operand++->source];
      return;
    }
    text_ << token.name;
    for (int i = 0; i < token.arity; ++i) {
      text_ << (i == 0 ? "(" : ", ");
      write_term(next, operand);
    }
    if (token.arity > 0) text_ << ')';
  }

  const Stages& stages_;
  std::vector<std::string> names_;
  std::ostringstream text_;
};

}  // namespace pleat::detail
