// Scaled dot-product attention against PyTorch's. planner/attention.cpp has the lengths that take many chunks.
#include "support/gradients.hpp"

using namespace test;

namespace {

using Heads = Lazy<float, 3>;

Heads attention(const Heads& query, const Heads& key, const Heads& value, nn::AttentionOptions options = {}) {
  return nn::scaled_dot_product_attention(query, key, value, options);
}

template <class M>
Heads attention(const Heads& query, const Heads& key, const Heads& value, const Lazy<M, 2>& mask,
                nn::AttentionOptions options = {}) {
  return nn::scaled_dot_product_attention(query, key, value, mask, options);
}

/// Its second query sees no key.
Tensor<bool, 2> visible(int64_t queries, int64_t keys) {
  Tensor mask = sample<bool>(queries, keys);
  mask(1) = false;
  return mask;
}

}  // namespace

TEST_CASE("attention") {
  for (const auto& [queries, keys] : {std::pair{5, 17}, {17, 5}, {1, 3}}) {
    const Tensor x = sample(2, queries, 4) / 2;
    const Tensor y = sample(1, keys, 4);
    const Tensor z = sample(2, keys, 5);
    const Torch torch(x, y, z);
    CHECK_TORCH("F.scaled_dot_product_attention(x, y, z)", attention(x, y, z));
    CHECK_TORCH("F.scaled_dot_product_attention(x, y, z, is_causal=True, scale=0.3)",
                attention(x, y, z, {.is_causal = true, .scale = 0.3}));
  }
}

TEST_CASE("attention under a mask") {
  const Tensor x = sample(2, 5, 4) / 2;
  const Tensor y = sample(2, 17, 4);
  const Tensor z = visible(5, 17);
  const Tensor w = where(z, sample(5, 17), -inf);
  const Torch torch(x, y, z, w);
  CHECK_TORCH("F.scaled_dot_product_attention(x, y, y, z)", attention<bool>(x, y, y, z));
  CHECK_TORCH("F.scaled_dot_product_attention(x, y, y, z[:1])", attention<bool>(x, y, y, z.narrow(0, 0, 1)));
  CHECK_TORCH("F.scaled_dot_product_attention(x, y, y, w, scale=1)", attention<float>(x, y, y, w, {.scale = 1}));
}

TEST_CASE("attention of other types, ranks and extents") {
  const Tensor x = sample(5, 4) / 2;
  const Tensor y = sample(2, 7, 4);
  const Torch torch(x, y);
  CHECK_TORCH("F.scaled_dot_product_attention(x.half(), y.half(), y[0].half())",
              nn::scaled_dot_product_attention(cast<Half>(x), cast<Half>(y), cast<Half>(y(0))));
  CHECK_VALUES(attention(y, empty(2, 0, 4), empty(2, 0, 3)), zeros(2, 7, 3));
  CHECK_VALUES(attention(empty(2, 3, 0), empty(2, 7, 0), y), y.mean(1, keepdim).expand(2, 3, 4));
  CHECK_EQ(attention(empty(2, 0, 4), y, y).shape(), Shape{2, 0, 4});
}

TEST_CASE("the gradient of attention") {
  const Tensor x = sample(2, 5, 4) / 2;
  const Tensor y = sample(1, 7, 4) / 2;
  const Tensor z = visible(5, 7);
  const Torch torch(x, y, z);
  CHECK_GRADIENT("F.scaled_dot_product_attention(x, y, y * y, is_causal=True)",
                 attention(x, y, y * y, {.is_causal = true}));
  CHECK_GRADIENT("F.scaled_dot_product_attention(x, y, y, inputs[2])", attention<bool>(x, y, y, z));
  CHECK_GRADIENT("F.scaled_dot_product_attention(x, y, y, torch.where(inputs[2], y[0, :, 0], -inf))",
                 attention<float>(x, y, y, where(z, y(0, Slice{}, 0), -inf)));
}

TEST_CASE("attention names what does not fit") {
  const Tensor x = empty(2, 5, 4);
  const auto message = [&](const Heads& key, const Heads& value) {
    return message_of([&] { attention(x, key, value); });
  };
  const std::string start = "scaled_dot_product_attention: query [2, 5, 4], key ";
  CHECK_EQ(message(empty(2, 7, 3), empty(2, 7, 4)),
           start + "[2, 7, 3] and value [2, 7, 4] do not fit: queries and keys differ in width");
  CHECK_EQ(message(empty(2, 7, 4), empty(2, 6, 4)),
           start + "[2, 7, 4] and value [2, 6, 4] do not fit: keys and values differ in length");
  CHECK_EQ(message(empty(2, 7, 4), empty(3, 7, 4)),
           start + "[2, 7, 4] and value [3, 7, 4] do not fit: their leading axes do not broadcast");
  CHECK_FAILS(ShapeError,
              "scaled_dot_product_attention: a mask of shape [5, 4] does not broadcast to scores of shape [2, 5, 5]",
              attention<bool>(x, x, x, empty<bool>(5, 4)));
  CHECK_FAILS(Error, "scaled_dot_product_attention: is_causal cannot be given with a mask; put both into the mask",
              attention<bool>(x, x, x, empty<bool>(5, 5), {.is_causal = true}));
}
