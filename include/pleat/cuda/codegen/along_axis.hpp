// The launches of the stages that make whole lines.
#pragma once

#include <pleat/cuda/codegen/ranks.hpp>
#include <pleat/cuda/codegen/reducers.hpp>
#include <pleat/cuda/codegen/scatter.hpp>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// The stage is stored.
inline std::vector<Launch> launches_along_axis(Work& work, const Stage& stage) {
  switch (stage.kind) {
    case StageKind::scan:
      return ReducerLaunches(work, stage).scan();
    case StageKind::aggregate:
      return ReducerLaunches(work, stage).aggregate();
    case StageKind::select:
      return RankLaunches(work, stage).select();
    case StageKind::sort:
      return RankLaunches(work, stage).sort();
    default:
      return ScatterLaunches(work, stage).scatter();
  }
}

}  // namespace pleat::PLEAT_DETAIL::gpu
