// x.index({Slice(1, None), 0, "..."})
#pragma once

#include <light/convert.h>

#if defined(WINNOW_HAS_optional) || defined(WINNOW_LIGHT_RUNTIME)
namespace at::indexing {

constexpr std::nullopt_t None = std::nullopt;
constexpr struct EllipsisIndexType {
} Ellipsis;

struct Slice {
  Slice(std::optional<int64_t> from = None, std::optional<int64_t> to = None,
        std::optional<int64_t> by = None)
      : start(from), stop(to), step(by) {}

  std::optional<int64_t> start, stop, step;
};

class TensorIndex {
 public:
  enum class Kind { NewAxis, Rest, Number, Range, Elements };

  TensorIndex(std::nullopt_t) : kind(Kind::NewAxis) {}
  TensorIndex(EllipsisIndexType) : kind(Kind::Rest) {}
  TensorIndex(const char* dots) : kind(Kind::Rest) {
    TORCH_CHECK_VALUE(strcmp(dots, "...") == 0, "Expected \"...\" as an index, but got \"", dots, "\"");
  }
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  TensorIndex(T value) : kind(Kind::Number), number(value) {}
  TensorIndex(Slice value) : kind(Kind::Range), range(value) {}
  TensorIndex(Tensor value) : kind(Kind::Elements), elements(std::move(value)) {}

  Kind kind;
  Scalar number;
  Slice range;
  Tensor elements;
};

}  // namespace at::indexing
#endif
