#pragma once
#include "base/json_fields.hpp"
#include "compare/fingerprint.hpp"
#include "compare/scale.hpp"
namespace winnow::compare {
template <base::HasFields T>
void to_json(Json& j, const T& t) {
  j = base::json_of(t);
}
template <base::HasFields T>
void from_json(const Json& j, T& t) {
  t = base::from_json<T>(j, base::Reading::Record);
}
}  // namespace winnow::compare
