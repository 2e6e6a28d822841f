// The stencils and simulations of stencils.py.
#include "runner.hpp"

namespace bench {
namespace {

constexpr Slice before{0, -2};
constexpr Slice inner{1, -1};
constexpr Slice after{2};

auto heat_change(const F<2>& u) {
  return 0.2 * (u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after) - 4 * u(inner, inner));
}

/// Runs `steps` on a copy of a grid. Their count is the length of the first input, and is even.
Runner diffusion(auto steps) {
  return [steps](const Array* arrays, Mode /*mode*/) {
    steps(borrow_as<F<2>>(arrays[2]).copy_(borrow_as<F<2>>(arrays[1])), arrays[0].shape[0]);
    return std::string();
  };
}

void heat(F<2> u, int64_t steps) {
  for (F<2> v = u.clone(); steps > 0; --steps, std::swap(u, v)) v(inner, inner) = u(inner, inner) + heat_change(u);
}

void heat_in_place(const F<2>& u, int64_t steps) {
  for (; steps > 0; --steps) u(inner, inner) += heat_change(u);
}

auto laplacian(const F<3, double>& u) {
  return u(before, inner, inner) + u(after, inner, inner) + u(inner, before, inner) + u(inner, after, inner) +
         u(inner, inner, before) + u(inner, inner, after) - 6 * u(inner, inner, inner);
}

using Cells = F<2, uint8_t>;

auto survivors(const Cells& cells, const Expression auto& neighbours) {
  return cast<uint8_t>((neighbours == 3) | ((neighbours == 2) & (cells == 1)));
}

auto life_by_windows(const Cells& cells) {
  const auto torus = nn::pad(cells, {1, 1, 1, 1}, PadMode::circular);
  return survivors(cells, torus.unfold(0, 3, 1).unfold(1, 3, 1).sum(-2, -1) - cells);
}

auto life_by_rolls(const Cells& cells) {
  const auto columns = cells + cells.roll(1, 0) + cells.roll(-1, 0);
  return survivors(cells, columns + columns.roll(1, 1) + columns.roll(-1, 1) - cells);
}

auto accelerations(const F<2>& places, const F<1>& masses) {
  const auto apart = places - places.unsqueeze(1);
  const auto nearness = (apart.square().sum(-1) + 0.01).rsqrt();
  return (apart * (masses * nearness * nearness * nearness).unsqueeze(-1)).sum(1);
}

/// Block matching by the sum of absolute differences, with 64 disparities and blocks of 9 x 9.
auto disparities(const F<2, uint8_t>& left, const F<2, uint8_t>& right) {
  const auto differences = (cast<int16_t>(left(Slice{}, Slice{63})).unsqueeze(-1) - right.unfold(1, 64, 1)).abs();
  return cast<uint8_t>(differences.unfold(0, 9, 1).unfold(1, 9, 1).sum(-2, -1).argmin(2));
}

using Depths = F<2, uint16_t>;

auto blur_by_slices(const Depths& x) {
  const auto across = floor_divide(x(Slice{}, before) + x(Slice{}, inner) + x(Slice{}, after), 3);
  return floor_divide(across(before) + across(inner) + across(after), 3);
}

auto blur_by_windows(const Depths& x) {
  return cast<uint16_t>(floor_divide(floor_divide(x.unfold(1, 3, 1).sum(-1), 3).unfold(0, 3, 1).sum(-1), 3));
}

Lazy<uint16_t, 2> stencil_chain(const Depths& weights, Lazy<uint16_t, 2> x) {
  for (int round = 0; round < 32; ++round) x = sum<uint16_t>(x.unfold(0, 5, 1).unfold(1, 5, 1) * weights, -2, -1);
  return x;
}

auto harris(const F<3>& rgb) {
  const auto grey = 0.299 * rgb(0) + 0.587 * rgb(1) + 0.114 * rgb(2);
  const auto down = grey(after) - grey(before);
  const auto across = grey(Slice{}, after) - grey(Slice{}, before);
  const auto y = (down(Slice{}, before) + 2 * down(Slice{}, inner) + down(Slice{}, after)) * (1.0 / 12);
  const auto x = (across(before) + 2 * across(inner) + across(after)) * (1.0 / 12);
  const auto box = [](const auto& v) { return v.unfold(0, 3, 1).unfold(1, 3, 1).sum(-2, -1); };
  return box(x * x) * box(y * y) - box(x * y).square() - 0.04 * (box(x * x) + box(y * y)).square();
}

}  // namespace

Runners stencils() {
  return {{"heat", diffusion(heat)},
          {"heat_in_place", diffusion(heat_in_place)},
          {"laplacian", forward<F<3, double>>(laplacian)},
          {"life_by_windows", forward<Cells>(life_by_windows)},
          {"life_by_rolls", forward<Cells>(life_by_rolls)},
          {"accelerations", forward<F<2>, F<1>>(accelerations)},
          {"disparities", forward<F<2, uint8_t>, F<2, uint8_t>>(disparities)},
          {"blur_by_slices", forward<Depths>(blur_by_slices)},
          {"blur_by_windows", forward<Depths>(blur_by_windows)},
          {"stencil_chain", forward<Depths, Depths>(stencil_chain)},
          {"harris", forward<F<3>>(harris)}};
}

}  // namespace bench
