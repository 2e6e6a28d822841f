// The calls for one box of a product that has a band. See ir/bands.hpp.
#pragma once

#include <array>
#include <cstdint>
#include <pleat/cpu/codegen/gemm.hpp>
#include <pleat/cpu/kernels/band.hpp>
#include <pleat/ir/bands.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL {

/// Computes the matrix product around a band of results, and cuts the band out of it.
class BandOfResults {
 public:
  /// `box` includes all its taps. `table` is working memory.
  BandOfResults(Emitter& out, const Stage& stage, const Band& band, const StageTiling& tiling, StageBases bases,
                const Box& box, std::vector<int64_t>& table)
      : out_(out),
        band_(band),
        box_(box),
        product_(around_band(stage, band)),
        around_(around_band(box, band)),
        gemm_(out, product_, tiling, bases, around_, table) {}

  void add(std::array<Region, 2> operands, const Box& chunk) {
    operands[band_.windows].steps[band_.rows] = 0;
    gemm_.add(operands, around_band(chunk, band_));
  }

  void finish(const Region& to) const {
    Region skewed = gemm_.totals();
    skewed.steps[band_.rows] += skewed.steps[band_.columns];
    copy_box(out_, skewed, to, box_, product_.type);
  }

 private:
  Emitter& out_;
  Band band_;
  const Box& box_;
  Stage product_;
  Box around_;
  GemmCalls gemm_;
};

/// Emits a chunk of a product with a band of weights, and returns true, if its kernel can take that. The sums are the
/// same as the stage's own kernel would give.
inline bool emit_band_of_weights(Emitter& out, const Stage& stage, const Band& band, const Region& weights,
                                 const Region& values, const Region& to, const Box& chunk) {
  const int64_t size = size_of(stage.type);
  const BlockShape shape{.rows = chunk[band.rows].size(),
                         .columns = chunk[band.columns].size(),
                         .output_row_step = to.steps[band.rows],
                         .taps = chunk[stage.rank].size()};
  if (std::min(shape.rows, shape.taps) < gemm_tile_rows || shape.columns * size < vector_bytes) return false;
  if (values.steps[band.columns] != size || to.steps[band.columns] != size) return false;
  Loops<3> others;
  for (int axis = 0; axis < stage.rank; ++axis) {
    if (axis != band.rows && axis != band.columns)
      others.push_back({chunk[axis].size(), {to.steps[axis], weights.steps[axis], values.steps[axis]}});
  }
  const Routine routine = stage.type == DType::float32 ? multiply_band<float> : multiply_band<double>;
  for_each_point(others, [&](const auto& offsets) {
    out.call(
        {routine, shape, to.first_of(chunk) + offsets[0]},
        std::array{CallInput{weights.first_of(chunk) + offsets[1], weights.steps[band.rows], weights.steps[stage.rank]},
                   CallInput{values.first_of(chunk) + offsets[2], values.steps[band.rows], size}});
  });
  return true;
}

}  // namespace pleat::PLEAT_DETAIL
