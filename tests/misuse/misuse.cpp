// Programs that must not compile. Each is built alone, and its first error must have the words in its comment.
#include <pleat/pleat.hpp>

using namespace pleat;

struct Unnamed {
  Tensor<float, 2> weight;
};

struct Named {
  Tensor<float, 2> weight;
  PLEAT_FIELDS(weight)
};

void misuse([[maybe_unused]] const Tensor<float, 2>& x, [[maybe_unused]] const Tensor<int, 2>& n) {
#if defined(FLOAT_AXIS)  // must be an integer
  x.sum(1.0);
#elif defined(BOOL_AXIS)                   // must be an integer
  x.sum(1, true);
#elif defined(SHIFT_OF_FLOATS)             // << and >> need integer operands
  x << 1;
#elif defined(LOGIC_OF_INTEGERS)           // need bool operands
  !n;
#elif defined(PRODUCT_OF_LOSSES)           // a loss takes Reduction::none, sum or mean
  nn::mse_loss(x, x, Reduction::prod);
#elif defined(SQUEEZE_ALL)                 // squeeze needs its axes
  x.squeeze();
#elif defined(RUN_TIME_FLATTEN)            // they must be constants
  x.flatten(1);
#elif defined(SHORT_PERMUTE)               // permute needs one axis for each
  x.permute(0);
#elif defined(TOO_MANY_SUBSCRIPTS)         // more subscripts than the tensor has axes
  x(0, 0, 0);
#elif defined(WRITE_TO_LAZY)               // a lazy expression cannot be written to
  x.flip(0) = 1;
#elif defined(UPDATE_OF_NAMED_SUBSCRIPT)   // a lazy expression cannot be written to
  const auto rows = x(n);
  rows += 1;
#elif defined(ASSIGN_OTHER_RANK)           // needs the same rank and element type
  Tensor y = x;
  y = x.sum(1);
#elif defined(LAZY_OF_OTHER_RANK)          // needs the same rank and element type
  Lazy h = x;
  h = h.sum(1);
#elif defined(CAT_OF_UNLIKE_PARTS)         // unlike parts need cat
  cat({x, x.relu()}, 1);
#elif defined(STACK_OF_UNLIKE_PARTS)       // unlike parts need stack
  stack({x.sin(), x.cos()});
#elif defined(WRITE_TO_CONST)              // const elements cannot be written to
  Tensor<const float, 2>(x).zero_();
#elif defined(NARROWING_UPDATE)            // that the tensor cannot hold
  n += 0.5;
#elif defined(MEAN_OF_INTEGERS)            // need floating-point elements
  n.mean();
#elif defined(BITS_OF_FLOATS)              // need integer or bool operands
  x.bitwise_and(x);
#elif defined(FLOAT_MASK)                  // must have bool elements
  where(x, x, 0);
#elif defined(BRANCH_IN_LAMBDA)            // use where
  map([](auto a) { return a > 0 ? a : -a; }, x);
#elif defined(WRONG_TUPLE)                 // a tuple with one value for each operand
  scan(
      std::tuple{x, x}, [](auto a, auto b) { return get<0>(a) + get<0>(b); }, 0);
#elif defined(MISSING_IDENTITY)            // one identity for each operand
  reduce(
      std::tuple{x, x}, std::tuple{0}, [](auto a, auto) { return a; }, 0);
#elif defined(STD_FUNCTION_IN_LAMBDA)      // not std::exp
  map([](auto a) { return std::exp(a); }, x);
#elif defined(ASSIGN_TO_AUTO)              // declare it as a Tensor
  auto u = x * 2;
  for (int step = 0; step < 3; ++step) u = u * u + x;
#elif defined(BORROWED_TEMPORARY)          // a temporary cannot be borrowed
  borrow(std::vector{1.F, 2.F});
#elif defined(POOL_OF_MATRIX)              // a pool needs the axes
  nn::max_pool2d(x, {.kernel = 2});
#elif defined(UNKNOWN_ELEMENT)             // the element type must be
  const Tensor<long double, 1> wide;
#elif defined(MIXED_PRODUCT)               // must have the same element type
  matmul(x, n);
#elif defined(FLOAT_INDEX)                 // indices must have integer elements
  x(x);
#elif defined(SHORT_EINSUM_TERM)           // one letter for each axis
  einsum<"i,ij->j">(x, x);
#elif defined(LOST_NAME)                   // each name must appear once on each side
  rearrange<"h w -> w c">(x);
#elif defined(UNSIZED_SPLIT)               // give the extents of all its parts but one
  rearrange<"(h p) w -> h p w">(x);
#elif defined(OPEN_GROUP)                  // unnested parentheses
  rearrange<"h w -> (h w">(x);
#elif defined(INTEGER_ATTENTION_MASK)      // an attention mask are bool
  nn::scaled_dot_product_attention(x, x, x, n);
#elif defined(STORED_VARIABLE)             // would cut its gradient
  grad([](auto a) { return Tensor<float, 2>(a * 2).sum(); }, x);
#elif defined(WRITTEN_VARIABLE)            // would cut its gradient
  grad([&](auto a) { return x.copy_(a).sum(); }, x);
#elif defined(SCATTERED_VARIABLE)          // index_add, scatter and where give a new expression
  grad([&](auto a) { return x.index_add_(0, n(0), a).sum(); }, x);
#elif defined(PLAIN_FUNCTION_OF_VARIABLE)  // concrete parameter types has no gradient
  grad([](auto a) { return map([](float v) { return v; }, a).sum(); }, x);
#elif defined(STRUCT_WITHOUT_FIELDS)       // a struct that names its fields
  grad([](auto model) { return model.weight.sum(); }, Unnamed{x});
#elif defined(PART_WITHOUT_FIELDS)         // structs that name their fields
  grad([](auto layers) { return layers[0].weight.sum(); }, std::vector{Unnamed{x}});
#elif defined(BORROWED_PART)               // a structure holds tensors
  grad([](auto parts) { return parts[0].get().sum(); }, std::vector{std::ref(x)});
#elif defined(CONCRETE_STRUCT_PARAMETER)   // parameter for each argument
  grad([](const Named& model) { return model.weight.sum(); }, Named{x});
#elif defined(STORED_FIELD)                // would cut its gradient
  grad([](auto model) { return Named{model.weight}.weight.sum(); }, Named{x});
#elif defined(LAZY_PARAMETER)              // parameters must be tensors
  optim::SGD optimiser(std::tuple{zeros(2)});
#elif defined(LAZY_GRADIENT)               // gradients must be tensors
  optim::SGD(x).step(x, x * 2);
#endif
}
