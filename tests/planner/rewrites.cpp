// Each rewrite alone, on a few stages. properties.cpp checks their values.
#include "support/rewrites.hpp"

#include <pleat/cpu/pipeline.hpp>

using namespace test;

namespace {

/// With vectors of 8, whatever this processor has.
std::string after(decltype(detail::Rewrite::replace) rewrite, const Expression auto&... xs) {
  detail::CpuTarget target;
  target.vector_width = 8;
  return stages_after({{"the rewrite", rewrite}}, detail::rehearsal("test", xs...), target);
}

std::optional<detail::Access> no_rewrite(detail::Builder& /*builder*/, const detail::Stage& /*stage*/) {
  return std::nullopt;
}

}  // namespace

TEST_CASE("lowering composes movement into accesses, and rewrites nothing") {
  CHECK_EQ(after(no_rewrite, empty(20, 30).unfold(1, 7, 2).exp().flip(0).sum(2)), R"(
s1[20, 12, 7] = exp(s0[30*i0+2*i1+i2])
s2[20, 12] = sum(s1[-i0+19, i1, r0]) over [7]
s3[20, 12] = copy(s2[i0, i1])
)");
}

TEST_CASE("lowering interleaves a few planes once, and leaves the rows that they meet whole") {
  const auto interleaved = [](int64_t planes) { return empty(planes, 48 / planes).exp().t().reshape(48); };
  CHECK_EQ(after(detail::polyphase_folds, interleaved(2) * empty(48)), R"(
s1[2, 24] = exp(s0[24*i0+i1])
s3[48] = regroup(s1[i1, i0])
s4[48] = mul(s3[i0], s2[i0])
s5[48] = copy(s4[i0])
)");
  CHECK_EQ(after(no_rewrite, interleaved(8) * empty(48)), R"(
s1[8, 6] = exp(s0[6*i0+i1])
s3[6, 8] = mul(s1[i1, i0], s2[8*i0+i1])
s4[6, 8] = copy(s3[i0, i1])
)");
}

TEST_CASE("the median of interleaved pixels leaves their channels where they are") {
  const auto medians = empty<uint8_t>(200, 300, 3).unfold(0, 3, 1).unfold(1, 3, 1).median(-2, -1);
  CHECK_EQ(after(detail::transpose_short_rows, medians), after(no_rewrite, medians));
}

TEST_CASE("crop_unread") {
  const auto scores = (empty(40, 1, 8) - empty(30, 8)).sum(2).cumsum(1);
  CHECK_EQ(after(no_rewrite, scores.select(0, 39).exp()), R"(
s2[30] = sum(sub(s0[r0+312], s1[8*i0+r0])) over [8]
s3[30] = scan(s2[i0])
s4[30] = exp(s3[i0])
s5[30] = copy(s4[i0])
)");
  CHECK_EQ(after(no_rewrite, scores.narrow(0, 5, 4) * scores.narrow(0, 7, 4)), R"(
s2[6, 30] = sum(sub(s0[8*i0+r0+40], s1[8*i1+r0])) over [8]
s3[6, 30] = scan(s2[i0, i1])
s4[4, 30] = mul(s3[i0, i1], s3[i0+2, i1])
s5[4, 30] = copy(s4[i0, i1])
)");
}

TEST_CASE("join_views") {
  const auto x = empty(10, 4).exp();
  CHECK_EQ(after(detail::join_views, stack(std::tuple{x.select(1, 2), x.select(1, 1), x.select(1, 0)}, 1)), R"(
s1[10, 4] = exp(s0[4*i0+i1])
s2[10, 3] = copy(s1[i0, -i1+2])
)");
  const auto uneven = stack(std::tuple{x.select(1, 0), x.select(1, 1), x.select(1, 3)}, 1);
  CHECK_EQ(after(detail::join_views, uneven), after(no_rewrite, uneven));
}

TEST_CASE("drop_repeats") {
  CHECK_EQ(after(detail::drop_repeats, empty(100).unfold(0, 7, 1).exp().sum(1)), R"(
s1[100] = exp(s0[i0])
s2[94] = sum(s1[i0+r0]) over [7]
s3[94] = copy(s2[i0])
)");
  CHECK_EQ(after(detail::drop_repeats, empty(4, 3).expand(5, 4, 3).fold(1, 6, 1)), R"(
s1[6] = fold(s0[3*i0+r0]) over [3], along i0 by 1
s2[5, 6] = copy(s1[i1])
)");
}

TEST_CASE("hoist_gathers") {
  const auto table = empty(100, 16) * empty(100, 1);
  CHECK_EQ(after(detail::hoist_gathers, table.index_select(0, empty<int64_t>(5))), R"(
s3[5] = index_select(s2[i0], c, c)
s4[5, 16] = gather(s0[16*i0+i1], s3[i0])
s5[5] = gather(s1[i0], s3[i0])
s6[5, 16] = mul(s4[i0, i1], s5[i0])
s7[5, 16] = copy(s6[i0, i1])
)");
  const auto most = table.index_select(0, empty<int64_t>(80));
  CHECK_EQ(after(detail::hoist_gathers, most), after(no_rewrite, most));
}

TEST_CASE("hoist_factors") {
  const auto weights = empty(1, 50, 7) / empty(50, 1);
  CHECK_EQ(after(detail::hoist_factors, (weights * empty(16, 56).unfold(1, 7, 1)).sum(2)), R"(
s3[50, 7] = div(s0[7*i0+i1], s1[i0])
s4[16, 50] = sum(mul(s3[i1, r0], s2[56*i0+i1+r0])) over [7]
s5[16, 50] = copy(s4[i0, i1])
)");
  const auto used_once = (empty(56).unfold(0, 7, 1) * weights).sum(2);
  CHECK_EQ(after(detail::hoist_factors, used_once), after(no_rewrite, used_once));
}

TEST_CASE("sink_pads") {
  const auto windows = [](auto border) { return nn::pad(empty(20, 30), {2, 2, 1, 1}, border).unfold(0, 3, 1); };
  CHECK_EQ(after(detail::sink_pads, windows(PadMode::reflect).sum(2)), R"(
s1[22, 30] = pad(s0[30*i0+i1]) of [20, 30] at [1, 0]
s2[20, 30] = sum(s1[i0+r0, i1]) over [3]
s3[20, 34] = pad(s2[i0, i1]) of [20, 30] at [0, 2]
s4[20, 34] = copy(s3[i0, i1])
)");
  // The largest of three constants is that constant, and their sum is not.
  CHECK_NE(after(detail::sink_pads, windows(5).amax(2)), after(no_rewrite, windows(5).amax(2)));
  CHECK_EQ(after(detail::sink_pads, windows(5).sum(2)), after(no_rewrite, windows(5).sum(2)));
  CHECK(nn::pad(empty(40, 0), {30, 30, 1, 1}, 2).unfold(0, 3, 1).amax(2).equal(full(2.F, 40, 60)));
}

TEST_CASE("narrow_indices") {
  const auto bytes = empty<uint8_t>(40, 50);
  CHECK_EQ(after(detail::narrow_indices, empty(256)(cast<int32_t>(bytes.t()))), R"(
s2[2000] = regroup(s1[i0+50*i1])
s3[2000] = gather(s0[i0], s2[i0])
s4[50, 40] = copy(s3[40*i0+i1])
)");
  // In a shorter table they have to be checked.
  const auto checked = empty(255)(cast<int32_t>(bytes));
  CHECK_EQ(after(detail::narrow_indices, checked), after(no_rewrite, checked));
}

TEST_CASE("weigh_gathers") {
  const auto taps = empty(1, 8, 50).take_along_dim(empty<int64_t>(2, 1, 90), 2);
  CHECK_EQ(after(detail::weigh_gathers, (taps * empty(2, 1, 90)).sum(0)), R"(
s2[2, 90] = take_along_dim(s1[90*i0+i1], c, c)
s4[8, 90] = gather(s0[50*i0+i1], s2[r0, i1], s3[i1+90*r0]) over [2]
s5[8, 90] = copy(s4[i0, i1])
)");
  const auto bags = nn::embedding(empty<int64_t>(90, 5), empty(50, 16)).sum(1);
  CHECK_NE(after(detail::weigh_gathers, bags).find("[]) over [5]"), std::string::npos);
}

TEST_CASE("chunk_scatters") {
  const auto picked = [](int64_t count) {
    const auto rows = [&](const auto& table) { return table.index_select(0, empty<int64_t>(count)); };
    return after(detail::chunk_scatters, std::get<0>(vjp(rows, empty(count, 8), empty(50, 8))));
  };
  CHECK_NE(picked(900).find(") over [900]"), std::string::npos);
  CHECK_EQ(picked(90).find(" over "), std::string::npos);
}

TEST_CASE("transpose_short_lines") {
  const auto scanned = [](const auto& x) { return after(detail::transpose_short_lines, x.cumsum(1)); };
  CHECK_EQ(scanned(empty(100, 4)), R"(
s1[100, 4] = copy(s0[4*i0+i1])
s2[100, 4] = scan(s1[i0, i1])
s3[100, 4] = copy(s2[i0, i1])
s4[100, 4] = copy(s3[i0, i1])
)");
  for (const Tensor<float, 2>& x : {empty(100, 40), empty(9, 4), empty(4, 100).t(), empty(103).unfold(0, 4, 1)})
    CHECK_EQ(scanned(x), after(no_rewrite, x.cumsum(1)));
}

TEST_CASE("transpose_small_planes") {
  CHECK_EQ(after(detail::transpose_small_planes, empty(64, 9, 9).unfold(1, 3, 1).unfold(2, 3, 1).sum(3, 4)), R"(
s1[64, 9, 9] = copy(s0[81*i0+9*i1+i2])
s2[64, 7, 7] = sum(s1[i0, i1+r0, i2+r1]) over [3, 3]
s3[64, 7, 7] = copy(s2[i0, i1, i2])
)");
}

TEST_CASE("join_short_rows") {
  const Tensor x = empty(200, 32, 3);
  CHECK_EQ(after(detail::join_short_rows, x.sum(0, 2)), R"(
s1[32, 3] = sum(s0[3*i0+i1+96*r0]) over [200]
s2[32] = sum(s1[i0, r0]) over [3]
s3[32] = copy(s2[i0])
)");
  CHECK_EQ(after(detail::join_short_rows, x - empty(32, 1)), R"(
s2[32, 3] = copy(s1[i0])
s3[200, 32, 3] = sub(s0[96*i0+3*i1+i2], s2[i1, i2])
s4[200, 32, 3] = copy(s3[i0, i1, i2])
)");
}

TEST_CASE("polyphase_folds leaves a median of several axes alone") {
  const auto merged = empty(4, 3, 2, 6).transpose(1, 2).reshape(4, 6, 6).flip(1).flip(1);
  // The select's access has one axis more than its extents. What lies past those must not be taken for that one's.
  const auto with_stale_extent = [](detail::Builder& builder, const detail::Stage& given) {
    detail::Stage stage = given;
    stage.extents.push_back(6);
    stage.extents.pop_back();
    return detail::polyphase_folds(builder, stage);
  };
  CHECK_EQ(after(with_stale_extent, merged.median(0, 1)), after(no_rewrite, merged.median(0, 1)));
}

TEST_CASE("polyphase_folds") {
  CHECK_EQ(after(detail::polyphase_folds, empty(10, 16).fold(0, 88, 8).exp()), R"(
s1[11, 8] = fold(s0[16*i0+i1+8*r0]) over [2], along i0 by 1
s2[11, 8] = exp(s1[i0, i1])
s3[11, 8] = copy(s2[i0, i1])
)");
  CHECK_EQ(after(detail::polyphase_folds, empty(4, 10).t().fold(0, 40, 4)), R"(
s1[10, 4] = copy(s0[i0+10*i1])
)");
  CHECK_EQ(after(detail::polyphase_folds, empty(10, 12).fold(0, 84, 8)), R"(
s1[10, 16] = pad(s0[12*i0+i1]) of [10, 12] at [0, 0]
s2[11, 8] = fold(s1[i0, i1+8*r0]) over [2], along i0 by 1
s3[88] = regroup(s2[i0, i1])
s4[84] = pad(s3[i0]) of [88] at [0]
s5[84] = copy(s4[i0])
)");
}

TEST_CASE("distribute_folds") {
  // Only gradients make sums with this kernel.
  const detail::Kernel& sum = detail::Engine::sum_kernel(detail::DType::float32);
  const Tensor still = empty(10, 1);
  const Tensor moving = empty(10, 3);
  detail::Graph graph;
  const detail::Dims operands{graph.lower("test", detail::Trees::of(still)),
                              graph.lower("test", detail::Trees::of(moving))};
  const int terms = graph.compute(*sum.combine, {operands, {0}}, moving.shape(), moving.shape());
  graph.store(graph.fold(terms, Shape{12}, {}, &sum), nullptr, Shape{1});
  CHECK_EQ(stages_after({{"distribute_folds", detail::distribute_folds}}, graph, {}), R"(
s2[12] = fold(s0[i0]) over [3], along i0 by 1
s3[12] = fold(s1[3*i0+r0]) over [3], along i0 by 1
s4[12] = sum(s2[i0], s3[i0])
s5[12] = copy(s4[i0])
)");
}

TEST_CASE("factor_folds") {
  const auto sums = [](const auto& x) { return x.unfold(0, 6, 2).square().sum(1); };
  CHECK_EQ(after(detail::factor_folds, get<0>(vjp(sums, empty(8), empty(21)))), R"(
s2[20] = fold(s1[i0]) over [6], along i0 by 2
s3[20] = gradient(s2[i0], s0[i0])
s4[21] = pad(s3[i0]) of [20] at [0]
s5[21] = copy(s4[i0])
)");
}

TEST_CASE("box_folds") {
  CHECK_EQ(after(detail::box_folds, empty(30, 1).expand(30, 100).fold(0, 158, 2)), R"(
s1[59] = fold(s0[i0]) over [1], along i0 by 2
s2[257] = pad(s1[i0]) of [59] at [99]
s3[158] = sum(s2[i0+r0]) over [100]
s4[158] = copy(s3[i0])
)");
}

TEST_CASE("separable_aggregates") {
  CHECK_EQ(after(detail::separable_aggregates, empty(1000).unfold(0, 103, 10).nanmean(1)), R"(
s1[99, 2] = aggregate(s0[10*i0+i1]) over [10]
s2[90, 2] = aggregate(s1[i0+i1, 0], s1[i0+i1, 1]) over [10]
s3[90, 2] = aggregate(s0[10*i0+i1+100]) over [3]
s4[90, 2, 2] = join(s2[i0, i2], s3[i0, i2])
s5[90, 2] = aggregate(s4[i0, i1, 0], s4[i0, i1, 1]) over [2]
s6[90] = cast(div(s5[i0, 0], s5[i0, 1]))
s7[90] = copy(s6[i0])
)");
}

TEST_CASE("roll_windows") {
  CHECK_EQ(after(detail::roll_windows, empty(5000).unfold(0, 1000, 2).median(1)), R"(
s1[4001, 1] = select(s0[i0+i1]) over [1000]
s2[2001] = copy(s1[2*i0, 0])
)");
}

TEST_CASE("transpose_short_rows") {
  const auto squares = empty(32, 7, 7).unfold(1, 3, 1).unfold(2, 3, 1).flatten(3_c);
  const auto plan = [](const auto& x) { return after(detail::transpose_short_rows, x); };
  CHECK_EQ(plan(squares.median(3)), R"(
s1[32, 7, 7] = copy(s0[49*i0+7*i1+i2])
s2[32, 5, 5, 1] = select(s1[i0, i1+i3, i2+i4]) over [9]
s3[32, 5, 5] = copy(s2[i0, i1, i2, 0])
)");
  CHECK_EQ(plan(empty(32, 3, 7).mT().fold(1, 9, 1)), R"(
s1[32, 7, 3] = copy(s0[21*i0+i1+7*i2])
s2[32, 9] = fold(s1[i0, i1, r0]) over [3], along i1 by 1
s3[32, 9] = copy(s2[i0, i1])
)");
}

TEST_CASE("fuse_folds") {
  CHECK_EQ(after(detail::fuse_folds, (empty(40, 50, 1, 1) * empty(3, 3)).fold(1, 52, 1).fold(0, 42, 1)), R"(
s2[42, 52] = fold(mul(s0[50*i0+i1], s1[3*r0+r1])) over [3, 3], along i0 by 1, along i1 by 1
s3[42, 52] = copy(s2[i0, i1])
)");
}

TEST_CASE("gather_folds") {
  const auto stages_for = [](const Tensor<float, 1>& weights) {
    const auto filter = [&](const auto& x) { return (x.unfold(0, 5, 1) * weights).sum(1); };
    const auto [gradient] = vjp(filter, empty(96), empty(100));
    return stages_after({{"fuse_folds", detail::fuse_folds}, {"gather_folds", detail::gather_folds}},
                        detail::rehearsal("test", gradient), {});
  };
  CHECK_EQ(stages_for(ones(5)), R"(
s2[104] = pad(s1[i0]) of [96] at [4]
s3[100] = sum(mul(s2[i0+r0], s0[-r0+4])) over [5]
s4[100] = copy(s3[i0])
)");
  CHECK_NE(stages_for(full(inf, 5)).find("fold("), std::string::npos);
}

TEST_CASE("gather_folds of a product") {
  const auto stages_for = [](const Tensor<float, 3>& weights) {
    const auto [gradient] = vjp([&](const auto& x) { return nn::conv1d(x, weights); }, empty(2, 198), empty(8, 200));
    return stages_after({{"fold_products", detail::fold_products}, {"gather_folds", detail::gather_folds}},
                        detail::rehearsal("test", gradient), {});
  };
  CHECK_EQ(stages_for(ones(2, 8, 3)), R"(
s2[1, 202, 2] = pad(s1[i1+198*i2]) of [1, 198, 2] at [0, 2, 0]
s3[8, 200] = sum(mul(s2[0, i1+r0, r1], s0[3*i0-r0+24*r1+2])) over [3, 2]
s4[8, 200] = copy(s3[i0, i1])
)");
  CHECK_NE(stages_for(full(inf, 2, 8, 3)).find("fold("), std::string::npos);
}

TEST_CASE("crop_filters") {
  const auto filtered = (empty(20).unfold(0, 5, 1) * empty(5)).sum(1);
  const auto [gradient] = vjp([](const auto& x) { return nn::pad(x, {1, 1}); }, filtered, empty(14));
  CHECK_EQ(after(detail::crop_filters, gradient), R"(
s2[14] = sum(mul(s0[i0+r0+1], s1[r0])) over [5]
s3[14] = copy(s2[i0])
)");
}

TEST_CASE("fold_products") {
  const auto to_channels = [](int64_t count) {
    return nn::conv_transpose2d(empty(8, 10, 20), empty(8, count, 3, 3), {.stride = 2});
  };
  CHECK_EQ(after(detail::fold_products, to_channels(32)), R"(
s2[32, 21, 41] = fold(sum(mul(s1[20*i1+i2+200*r2], s0[9*i0+r0+3*r1+288*r2]))) over [3, 3, 8], along i2 by 2, along i1 by 2
s3[32, 21, 41] = copy(s2[i0, i1, i2])
)");
  for (const int64_t few : {3, 4, 6})
    CHECK_EQ(after(detail::fold_products, to_channels(few)), after(no_rewrite, to_channels(few)));
}

TEST_CASE("separable_reductions") {
  CHECK_EQ(after(detail::separable_reductions, empty(64, 64).unfold(0, 7, 1).unfold(1, 7, 1).sum(2, 3)), R"(
s1[58, 64] = sum(s0[64*i0+i1+64*r0]) over [7]
s2[58, 58] = sum(s1[i0, i1+r0]) over [7]
s3[58, 58] = copy(s2[i0, i1])
)");
  CHECK_EQ(after(detail::separable_reductions, empty(1000).unfold(0, 41, 1).sum(1)), R"(
s1[992] = sum(s0[i0+r0]) over [8]
s2[960] = sum(s1[i0+8*r0]) over [5]
s3[960] = sum(s0[i0+r0+40]) over [1]
s4[960] = sum(s2[i0], s3[i0])
s5[960] = copy(s4[i0])
)");
  const auto apart = empty(64, 64).unfold(0, 8, 8).unfold(1, 8, 8).sum(2, 3);
  CHECK_EQ(after(detail::separable_reductions, apart), after(no_rewrite, apart));
}

TEST_CASE("fuse_moments") {
  const auto variances = empty(64, 64).unfold(0, 7, 1).unfold(1, 7, 1).var(2, 3);
  CHECK_EQ(stages_after({{"separate", detail::separable_reductions}, {"fuse", detail::fuse_moments}},
                        detail::rehearsal("test", variances), detail::CpuTarget()),
           R"(
s1[58, 64, 2] = aggregate(s0[64*i0+i1+64*i2]) over [7]
s2[58, 58, 1] = aggregate(s0[64*i0+i1+i2], s1[i0, i1+i2, 0], s1[i0, i1+i2, 1]) over [7]
s3[58, 58] = cast(mul(s2[i0, i1, 0], c))
s4[58, 58] = copy(s3[i0, i1])
)");
  for (const auto& unsuited : {empty(33, 64).var(0), empty(64, 7).var(1)})
    CHECK_EQ(after(detail::fuse_moments, unsuited), after(no_rewrite, unsuited));
}

TEST_CASE("polyphase_filters") {
  CHECK_EQ(after(detail::polyphase_filters, (empty(4044).unfold(0, 20, 4) * empty(20)).sum(1)), R"(
s2[1011, 4] = copy(s0[4*i0+i1])
s3[1007] = sum(mul(s2[i0+r0, r1], s1[4*r0+r1])) over [5, 4]
s4[1007] = copy(s3[i0])
)");
}

TEST_CASE("hoist_packing") {
  CHECK_EQ(after(detail::hoist_packing, (empty(100, 32).unfold(0, 5, 1) * empty(32, 5)).sum(2)), R"(
s2[32, 5] = copy(s1[5*i0+i1])
s3[96, 32] = sum(mul(s0[32*i0+i1+32*r0], s2[i1, r0])) over [5]
s4[96, 32] = copy(s3[i0, i1])
)");
  const Tensor channel = empty(100, 3).select(1, 0);
  CHECK_EQ(after(detail::hoist_packing, channel.exp() * channel), R"(
s1[100] = copy(s0[3*i0])
s2[100] = exp(s1[i0])
s3[100] = mul(s2[i0], s1[i0])
s4[100] = copy(s3[i0])
)");
  const auto plan =
      detail::lower_and_rewrite(detail::rehearsal("test", cast<float>(empty<uint8_t>(100, 3)).select(1, 2).exp()),
                                detail::CpuTarget(), {{{"hoist_packing", detail::hoist_packing}}});
  CHECK_EQ(plan[1].inner_axis(), 0);  // The cast's vectors run along the pixels.
}

TEST_CASE("transpose_batches") {
  CHECK_EQ(after(detail::transpose_batches, matmul(empty(8, 20, 30), empty(30, 40, 8).permute(2, 0, 1))), R"(
s2[8, 40, 30] = copy(s1[i0+8*i1+320*i2])
s3[8, 20, 40] = sum(mul(s0[600*i0+30*i1+r0], s2[i0, i2, r0])) over [30]
s4[8, 20, 40] = copy(s3[i0, i1, i2])
)");
}

TEST_CASE("split_reductions") {
  CHECK_EQ(after(detail::split_reductions, empty(1'000'000).sum()), R"(
s1[32] = sum(s0[r0]) over [31250]
s2[] = sum(s1[r0]) over [32]
s3[] = copy(s2[])
)");
  CHECK_EQ(after(detail::split_reductions, empty(4096, 1000).sum(0)), R"(
s1[1000, 16] = sum(s0[i0+1000*r0]) over [256]
s2[1000] = sum(s1[i0, r0]) over [16]
s3[1000] = copy(s2[i0])
)");
}

TEST_CASE("split_scatters") {
  const auto added_to = [](const auto& base) {
    return after(detail::split_scatters,
                 detail::scattered<detail::op::Add>("test", base, 0, empty<int64_t>(40'003), empty(40'003)));
  };
  CHECK_EQ(added_to(zeros(100)), R"(
s0[100] = c
s3[4, 100] = pad(s0[i1]) of [1, 100] at [0, 0]
s4[4, 100] = scatter(s3[i0, i1], s1[10000*i0+i1], s2[10000*i0+i1])
s5[4, 100] = copy(s4[i0, i1])
s6[100] = sum(s5[r0, i0]) over [4]
s7[100] = scatter(s6[i0], s1[i0+40000], s2[i0+40000])
s8[100] = copy(s7[i0])
)");
  CHECK_EQ(added_to(zeros(10'000)).find("sum"), std::string::npos);
  CHECK_EQ(added_to(empty(100)).find("sum"), std::string::npos);
}

TEST_CASE("unshare_generated") {
  CHECK_EQ(after(detail::unshare_generated, arange(16).unsqueeze(1) * arange(16)), R"(
s0[16] = iota()
s1[16] = add(mul(s0[i0], c), c)
s2[16] = iota()
s3[16] = add(mul(s2[i0], c), c)
s4[16, 16] = mul(s1[i0], s3[i1])
s5[16, 16] = copy(s4[i0, i1])
)");
}

TEST_CASE("fuse_softmax") {
  const auto fuse = detail::fuse_softmax<detail::suits_online_softmax>;
  const Tensor scores = empty(20, 300);
  const Tensor values = empty(300, 40);
  CHECK_EQ(after(fuse, matmul(scores.softmax(1), values)), R"(
s2[20, 40] = sum(mul(softmax(s0[300*i0+r0]), s1[i1+40*r0])) over [300]
s3[20, 40] = copy(s2[i0, i1])
)");
  const auto across = matmul(empty(300, 300).softmax(0), values);
  CHECK_EQ(after(fuse, across), after(no_rewrite, across));
  const auto weights = scores.softmax(1);
  CHECK_EQ(after(fuse, weights, matmul(weights, values)), after(no_rewrite, weights, matmul(weights, values)));
}

TEST_CASE("write_outputs_directly") {
  const Tensor x = empty(4, 6);
  CHECK_EQ(after(detail::write_outputs_directly, x.exp().t()), R"(
s1[6, 4] = exp(s0[i0+6*i1])
)");
  CHECK_EQ(after(detail::write_outputs_directly, x.exp(), x.exp().sum(1)), R"(
s1[4, 6] = exp(s0[6*i0+i1])
s2[4, 6] = copy(s1[i0, i1])
s3[4] = sum(s1[i0, r0]) over [6]
)");
}

TEST_CASE("write_outputs_directly does not repeat a reduction for a broadcast") {
  const auto one_sum = empty(4, 6).sum(1).narrow(0, 2, 1).expand(4);
  CHECK_EQ(after(detail::write_outputs_directly, one_sum), after(no_rewrite, one_sum));
}

TEST_CASE("write_outputs_directly leaves it to a copy to transpose the lines of a scan or a gather") {
  const Tensor planes = empty(50, 60, 3).permute(2, 0, 1);
  const auto rows = planes.index_select(1, empty<int64_t>(40));
  CHECK_EQ(after(detail::write_outputs_directly, rows), after(no_rewrite, rows));
  CHECK_EQ(after(detail::write_outputs_directly, planes.cumsum(1)), after(no_rewrite, planes.cumsum(1)));
  const auto alike = empty(3, 50, 60).cumsum(1);
  CHECK_NE(after(detail::write_outputs_directly, alike), after(no_rewrite, alike));
}

TEST_CASE("unshare_huge_windows") {
  const auto terms = empty(100'000).unfold(0, 50'000, 1).exp();
  CHECK_EQ(after(detail::unshare_huge_windows, terms.sum(1), terms.amax(1)), R"(
s1[50001, 50000] = exp(s0[i0+i1])
s2[50001] = sum(s1[i0, r0]) over [50000]
s3[50001, 50000] = exp(s0[i0+i1])
s4[50001] = amax(s3[i0, r0]) over [50000]
s5[50001] = copy(s2[i0])
s6[50001] = copy(s4[i0])
)");
}

TEST_CASE("unshare_distant_reads") {
  const auto scores = (empty(5000, 1) * empty(5000)).exp();
  CHECK_EQ(after(detail::unshare_distant_reads, (scores * scores.t()).sum(1)), R"(
s2[5000, 5000] = exp(mul(s0[i0], s1[i1]))
s3[5000, 5000] = exp(mul(s0[i0], s1[i1]))
s4[5000] = sum(mul(s2[i0, r0], s3[r0, i0])) over [5000]
s5[5000] = copy(s4[i0])
)");
  const auto neighbours = (scores.narrow(1, 0, 4999) * scores.narrow(1, 1, 4999)).sum(1);
  CHECK_EQ(after(detail::unshare_distant_reads, neighbours), after(no_rewrite, neighbours));
}

TEST_CASE("fuse_additions") {
  Lazy<float, 1> total = empty(6);
  const Tensor terms = empty(4, 6);
  for (int i = 0; i < 4; ++i) total = i == 1 ? Lazy<float, 1>(terms(i) + total) : total + terms(i);
  CHECK_EQ(after(detail::fuse_additions, total), R"(
s4[6] = add(add(add(s1[i0], s2[i0]), s0[i0]), s3[i0])
s6[6] = add(s4[i0], s5[i0])
s7[6] = copy(s6[i0])
)");
  const auto pair = detail::own_stage(terms(0) + terms(1));
  CHECK_EQ(after(detail::fuse_additions, pair + terms(2), pair), after(no_rewrite, pair + terms(2), pair));
  CHECK_EQ(after(detail::fuse_additions, pair + terms), after(no_rewrite, pair + terms));
}

TEST_CASE("fuse_sums") {
  const Tensor x = empty(4, 6);
  const auto terms = detail::own_stage(x - 1);
  CHECK_EQ(after(detail::fuse_sums, terms.sum(1)), R"(
s1[4] = sum(sub(s0[6*i0+r0], c)) over [6]
s2[4] = copy(s1[i0])
)");
  CHECK_EQ(after(detail::fuse_sums, terms.sum(1), terms), after(no_rewrite, terms.sum(1), terms));
  const auto overlapping = terms.unfold(1, 3, 1).sum(2);
  CHECK_EQ(after(detail::fuse_sums, overlapping), after(no_rewrite, overlapping));
}

TEST_CASE("verify names the pass and the stage that breaks an invariant") {
  const detail::Graph graph = detail::rehearsal("test", empty(100).unfold(0, 7, 1).sum(1));
  const detail::Stages right = detail::lower(graph, {});
  const auto check_refused = [&](const std::string& fault, void (*spoil)(detail::Stage&)) {
    detail::Stages stages = right;
    spoil(stages[1]);
    CHECK_FAILS(Error, ("after a test, stage 1 is wrong: " + fault).c_str(), detail::verify(stages, "a test"));
  };
  CHECK_NOTHROW(detail::verify(right, "a test"));
  check_refused("an access is out of bounds", [](detail::Stage& stage) { ++stage.extents[1]; });
  check_refused("an access is out of bounds", [](detail::Stage& stage) { stage.operands[0].origin = {-1}; });
  check_refused("it has the wrong number of operands", [](detail::Stage& stage) { stage.operands.clear(); });
  check_refused("its kernel does not give its type", [](detail::Stage& stage) { stage.type = detail::DType::int32; });
  check_refused("an access does not have the rank of its source", [](detail::Stage& stage) {
    stage.operands[0].origin = {0, 0};
  });
  check_refused("an access does not have one step for each axis",
                [](detail::Stage& stage) { stage.operands[0].steps.pop_back(); });
  check_refused("it reads a stage that does not come before it",
                [](detail::Stage& stage) { stage.operands[0].source = 1; });
  check_refused("its loops are not its axes", [](detail::Stage& stage) { stage.schedule.order = {0, 0}; });
}
