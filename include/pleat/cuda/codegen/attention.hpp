// The launch of a product that takes a softmax, as in FlashAttention. A tile of scores is made from queries and keys in
// shared memory, goes through its maps and an online softmax in registers, and is multiplied by the values at once.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <pleat/cuda/codegen/attention_routine.hpp>
#include <pleat/cuda/codegen/gemm.hpp>
#include <pleat/cuda/schedule/attention.hpp>
#include <pleat/cuda/schedule/storing.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// The number of the constant `c`, if an access reads a map `x * c` from registers.
inline std::optional<int> scale_of(Work& work, const Access& access) {
  const Stage& source = work.stages[access.source];
  if (!source.is_map() || source.stored()) return std::nullopt;
  const Trace& trace = work.trace(*source.kernel, source.slot);
  const Instruction& last = trace.instructions[trace.result];
  const Instruction& factor = trace.instructions[last.operands[1]];
  if (last.form != "# * #" || factor.kind != Instruction::argument) return std::nullopt;
  return static_cast<int>(factor.word);
}

class AttentionLaunch {
 public:
  /// There is none if the roots turn out to want other elements of the product `id` than their own.
  static std::optional<Launch> launch(Work& work, int id, const Roots& roots, const Dims& root_axes) {
    AttentionLaunch attention(work, id, strides_along(root_axes, work.stages[roots[0]]));
    const Tile& tile = attention.tile_;
    RoutineBuilder& builder = attention.builder_;
    for (size_t i = 0; i < attention.operands_.size(); ++i) {
      attention.operands_[i].define(builder, std::array{"values", "queries", "keys"}[i],
                                    std::array{"column", "query", "key"}[i], tile.panels[i]);
    }
    attention.define_scores();
    if (!define_finish(builder, work, id, roots, root_axes, attention.sides_, {tile.rows, tile.columns()}, 2))
      return std::nullopt;
    return attention.call();
  }

 private:
  /// The bit in the `sources` of the values that depend on a product of a query and a key.
  static constexpr uint64_t from_products = 1;

  /// The order of the operands and of their panels. The last two are there if the scores have a product.
  enum Role : uint8_t { values, queries, keys };

  /// The scores that a block has at a time.
  struct Tile {
    int64_t rows;
    int64_t keys;
    std::vector<Panel> panels{};

    DType type() const { return panels[values].type; }
    int64_t columns() const { return panels[values].side; }
    int threads() const { return is_for_tensor_cores(type()) ? 128 : static_cast<int>(2 * rows); }
    int64_t bytes() const {
      int64_t total = is_for_tensor_cores(type()) ? 0 : Panel{type(), rows, keys}.bytes();  // for the weights
      for (const Panel& panel : panels) total += panel.bytes();
      return total;
    }
  };

  AttentionLaunch(Work& work, int id, const Dims& strides)
      : work_(work),
        stage_(work.stages[id]),
        sides_(stage_, strides),
        product_(Scores(work.stages, id).product),
        builder_(work, panel_routine, attention_routine) {
    operands_.push_back({stage_.operands[1], sides_.batch, sides_.columns, sides_.depth});
    if (product_) {
      const Stage& product = work.stages[product_->result.source];
      Bundle width = Bundle::of(product, product.schedule.order, [&](int64_t axis) { return axis >= product.rank; });
      for (int64_t& axis : width.axes) axis += stage_.extents.size() - product.rank;
      operands_.push_back({product_->queries, sides_.batch, sides_.rows, width, scale_of(work, product_->queries)});
      operands_.push_back({product_->keys, sides_.batch, sides_.depth, width, scale_of(work, product_->keys)});
    }
    // The tensor cores need the weights rounded, which must not show in a wider result. They also need the operands
    // exact, so a scale on those is put on the products instead.
    DType type = operand_type(work, stage_, operands_);
    if (!is_for_tensor_cores(type) || !is_only_read_rounded(work, id, type)) {
      type = stage_.type;
      for (Operand& operand : operands_) operand.omitted_scale.reset();
    }
    tile_ = largest_tile(type);
  }

  /// The width of the queries in their panel.
  int64_t width() const { return product_ ? round_up(operands_[queries].depth.size(), 16) : 0; }

  int64_t blocks(const Tile& tile) const {
    const GemmShape shape = sides_.shape();
    return shape.batch * ceil_div(shape.rows, tile.rows) * ceil_div(shape.columns, tile.columns());
  }

  Tile with_panels(Tile tile, DType type) const {
    const int64_t columns = std::min(round_up(sides_.columns.size(), 16), widest_head(stage_.type));
    const std::array<Panel, 3> panels{
        {{type, columns, tile.keys}, {type, tile.rows, width()}, {type, tile.keys, width()}}};
    for (size_t i = 0; i < operands_.size(); ++i) tile.panels.push_back(operands_[i].oriented(work_, panels[i]));
    return tile;
  }

  Tile largest_tile(DType type) const {
    constexpr int64_t shared_bytes = 48 << 10;
    if (is_for_tensor_cores(type)) {
      // With two strips, a warp loads half as much for each product. That takes the registers of 128 sums.
      Tile tall = with_panels({128, 64}, type);
      const bool fills =
          blocks(tall) * tall.threads() >= work_.target.full_threads && fills_large_tiles(sides_.rows.size());
      if (fills && tall.columns() <= 64 && tall.bytes() <= shared_bytes) return tall;
    }
    for (const Tile& bare : {Tile{64, 64}, Tile{64, 32}, Tile{32, 32}}) {
      if (Tile tile = with_panels(bare, type); tile.bytes() <= shared_bytes) return tile;
    }
    return with_panels({32, 16}, type);
  }

  /// Defines the function that gives a pair of scores of a row from their products, and the one that tells without
  /// those whether a mask hides both. Past the last key all scores are hidden.
  void define_scores() {
    Memory& code = builder_.code;
    const Index batch = builder_.index("batch", sides_.batch.size());
    const Index row = builder_.index("row", round_up(sides_.rows.size(), tile_.rows));
    const Index first = code.sum({}, builder_.index("pair", round_up(sides_.depth.size(), tile_.keys) / 2), 2);
    Points points(2, Point(stage_.extents.size()));
    for (int i = 0; i < 2; ++i) {
      sides_.batch.locate(code, batch, points[i]);
      sides_.rows.locate(code, row, points[i]);
      sides_.depth.locate(code, first + i, points[i]);
      if (product_) provide_product(points[i], text("products.at[", i, ']'));
    }
    Ids scores = builder_.evaluator.read(stage_.operands[0], points);
    // A bad index must be reported even where it is masked.
    const auto is_fault = [](const Parameter& parameter) { return parameter.role == Parameter::fault; };
    skips_ = product_ && std::none_of(code.parameters.begin(), code.parameters.end(), is_fault);
    Id hidden = always;
    for (int i = 0; i < 2; ++i) {
      const Id masked = is_hidden(code, scores[i]);
      skips_ = skips_ && masked != nowhere;
      const Id is_key = code.within(first + i, sides_.depth.size());
      const Id is_real = code.both(is_key, code.within(row, sides_.rows.size()));
      if (skips_) hidden = code.both(hidden, code.select(is_real, masked, code.condition(always)));
      scores[i] = code.select(is_key, scores[i], code.name(register_type(stage_.type), "hidden_score()"));
    }
    const std::string place = "Index batch, Index row, Index pair";
    builder_.reader("score", text(place, ", Pack<", spelling_of(stage_.type), ", 2> products"), stage_.type, scores);
    if (skips_) builder_.reader("hidden", place, DType::boolean, {hidden});
  }

  void provide_product(const Point& point, const std::string& name) {
    Memory& code = builder_.code;
    const Type type = register_type(stage_.type);
    Id sum = code.add({Kind::name, type, name}, {}, from_products);
    for (const Operand& operand : operands_) {
      if (const auto scale = operand.omitted_scale)
        sum = code.formula(type, "# * #", {sum, code.constant(*scale, stage_.type)});
    }
    builder_.evaluator.provide(product_->result.source, builder_.evaluator.through(product_->result, point), sum);
  }

  /// A condition under which a score is minus infinity whatever its product is.
  static Id is_hidden(Memory& code, Id score) {
    const auto is_known = [&](Id id) { return (code[id].sources & from_products) == 0; };
    if (is_known(score)) return code.formula(Type::truth, "# == hidden_score()", {score});
    const Value value = code[score];
    for (const DType type : {DType::float16, DType::bfloat16}) {
      if (value.form == Memory::rounding_to(type)) return is_hidden(code, value.operands[0]);
    }
    if (value.form != "# ? # : #" || !is_known(value.operands[0])) return nowhere;
    const Id chosen = is_hidden(code, value.operands[1]);
    const Id other = is_hidden(code, value.operands[2]);
    if (chosen == nowhere && other == nowhere) return nowhere;
    return code.select(value.operands[0], code.condition(chosen), code.condition(other));
  }

  Launch call() {
    const GemmShape shape = sides_.shape();
    Launch& launch = builder_.launch;
    launch.block_threads = tile_.threads();
    launch.shared_bytes = tile_.bytes();
    launch.summary =
        text("tiles ", Dims{tile_.rows, tile_.keys}, " of scores ", Dims{shape.batch, shape.rows, shape.depth},
             product_ ? " from queries and keys" : "", ", with an online softmax, times ", shape.columns, " values");
    const auto along_depth = [&](Role role) { return role < tile_.panels.size() && tile_.panels[role].along_depth; };
    const std::string routine =
        text("attend<", is_for_tensor_cores(tile_.type()) ? "TensorRows<" : "PlainRows<", spelling_of(tile_.type()),
             ", ", tile_.rows, ">, ", tile_.keys, ", ", width(), ", ", tile_.columns(), ", ", std::boolalpha,
             along_depth(queries), ", ", along_depth(keys), ", ", along_depth(values), '>');
    // The weights add up to 1 at most, so that a total overflows only if the mean would. No sum of `Half`s can.
    const auto headroom =
        tile_.type() == DType::float16 ? 1 : static_cast<int64_t>(std::bit_ceil<uint64_t>(shape.depth));
    return builder_.call(routine, blocks(tile_) * tile_.threads(), product_ ? "queries, keys" : "nullptr, nullptr",
                         "values", "score", skips_ ? "hidden" : "nullptr", "finish", ceil_div(shape.rows, tile_.rows),
                         ceil_div(shape.columns, tile_.columns()), shape.depth, headroom);
  }

  Work& work_;
  const Stage& stage_;
  Sides sides_;
  std::optional<Scores::Product> product_;
  std::vector<Operand> operands_;
  Tile tile_{};
  RoutineBuilder builder_;
  bool skips_ = false;  // whether it looks for tiles that a mask hides
};

}  // namespace pleat::PLEAT_DETAIL::gpu
