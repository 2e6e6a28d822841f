// Sharing memory with Eigen's matrices, arrays and vectors, without copies. It needs Eigen 3.4 or later.
#pragma once

#include <Eigen/Core>
#include <memory>
#include <pleat/pleat.hpp>
#include <type_traits>
#include <utility>

namespace pleat {
namespace PLEAT_DETAIL {

/// `T` with `From` changed to `To`, whether it is const or not.
template <class T, class From, class To>
using Exchanged = std::conditional_t<std::is_same_v<T, From>, To,  //
                                     std::conditional_t<std::is_same_v<T, const From>, const To, T>>;

// The 16-bit floats of the two libraries have the same bits.
template <class T>
using FromEigenScalar = Exchanged<Exchanged<T, Eigen::half, Half>, Eigen::bfloat16, BFloat16>;
template <class T>
using ToEigenScalar = Exchanged<Exchanged<T, Half, Eigen::half>, BFloat16, Eigen::bfloat16>;

template <class Derived>
void takes_dense(const Eigen::DenseBase<Derived>&);

template <class M>
concept EigenDense = requires(const M& matrix) {
  takes_dense(matrix);
};

template <class M>
auto adopt_eigen(M& matrix, std::shared_ptr<void> owner) {
  auto* data = reinterpret_cast<FromEigenScalar<std::remove_pointer_t<decltype(matrix.data())>>*>(matrix.data());
  if constexpr (M::IsVectorAtCompileTime) {
    return adopt("from_eigen", data, Shape{matrix.size()}, Shape{matrix.innerStride()}, cpu, std::move(owner));
  } else {
    return adopt("from_eigen", data, Shape{matrix.rows(), matrix.cols()}, Shape{matrix.rowStride(), matrix.colStride()},
                 cpu, std::move(owner));
  }
}

template <class T, int Rank>
struct EigenLayout {
  using Scalar = ToEigenScalar<std::remove_const_t<T>>;
  using Plain = std::conditional_t<Rank == 1, Eigen::Matrix<Scalar, Eigen::Dynamic, 1>,
                                   Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using Map = Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>, Eigen::Unaligned, Stride>;

  static Map map(const Tensor<T, Rank>& x) {
    if (!x.device().is_cpu()) fail<DeviceError>("to_eigen: the tensor is on ", x.device(), "; use to(cpu)");
    for (int axis = 0; axis < Rank; ++axis) {
      if (x.stride(axis) == 0 && x.size(axis) > 1 && x.numel() > 0) {
        fail("to_eigen: Eigen::Ref would take the 0 of strides ", x.strides(), " for a default; use contiguous()");
      }
    }
    auto* data = reinterpret_cast<ToEigenScalar<T>*>(x.data());
    return Map(data, x.size(0), Rank == 1 ? 1 : x.size(-1), Stride(x.stride(0), x.stride(-1)));
  }
};

/// An `Eigen::Map` that keeps its tensor alive.
template <class T, int Rank, class Map = typename EigenLayout<T, Rank>::Map>
class EigenView : public Map {
 public:
  explicit EigenView(const Tensor<T, Rank>& x) : Map(EigenLayout<T, Rank>::map(x)), tensor_(x) {}
  EigenView(const EigenView&) = default;

  // As on any map, `=` writes the elements. So the tensor must stay the one that is mapped.
  using Map::operator=;
  EigenView& operator=(const EigenView& other) {
    Map::operator=(other);
    return *this;
  }

 private:
  Tensor<T, Rank> tensor_;
};

template <class M>
inline constexpr bool owns_memory = std::is_base_of_v<Eigen::PlainObjectBase<M>, M>;
template <class T, int Rank, class Map>
inline constexpr bool owns_memory<EigenView<T, Rank, Map>> = true;

}  // namespace PLEAT_DETAIL

/// A tensor over the memory of a matrix, an array, or a block or map of one: of rank 1 if its type is a vector's, else
/// of rank 2. It borrows that memory, except that it takes over a matrix that is a temporary or is moved.
template <class M>
requires detail::EigenDense<std::remove_cvref_t<M>>
auto from_eigen(M&& matrix) {
  using Plain = std::remove_cvref_t<M>;
  if constexpr ((Plain::Flags & Eigen::DirectAccessBit) == 0) {
    static_assert(detail::never<M>, "pleat: this Eigen expression has no memory to share; call its eval()");
  } else if constexpr (!std::is_reference_v<M> && detail::owns_memory<Plain>) {
    const auto owner = std::make_shared<Plain>(std::forward<M>(matrix));
    return detail::adopt_eigen(*owner, owner);
  } else {
    return detail::adopt_eigen(matrix, nullptr);
  }
}

/// An `Eigen::Map` of a tensor on the CPU, or of the values of a lazy expression, which keeps that memory alive.
/// Rank 1 gives a column vector, and rank 2 a matrix.
template <Expression E>
auto to_eigen(const E& x) {
  static_assert(E::rank == 1 || E::rank == 2, "pleat: to_eigen needs a tensor of rank 1 or 2");
  return detail::EigenView<typename E::Stored, E::rank>(x.eval());
}

}  // namespace pleat
