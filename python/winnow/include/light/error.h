// TORCH_CHECK and its relatives, without <sstream>.
#pragma once

#include <light/config.h>

namespace at {
inline namespace light {

// A growing string.
class WINNOW_API Text {
 public:
  Text() = default;
  Text(const Text& other);
  Text& operator=(const Text&) = delete;
  ~Text();

  void add(const char* characters, size_t count);
  const char* c_str() const { return characters_ != nullptr ? characters_ : ""; }

 private:
  char* characters_ = nullptr;
  size_t size_ = 0;
};

// Each appends what an ostream would print.
WINNOW_API void append(Text& text, const char* value);
WINNOW_API void append(Text& text, const void* value);
WINNOW_API void append(Text& text, long long value);
WINNOW_API void append(Text& text, unsigned long long value);
WINNOW_API void append(Text& text, double value);

template <typename T, typename = void>
constexpr bool kIsString = false;
template <typename T>
constexpr bool kIsString<T, std::void_t<typename T::traits_type, decltype(T().data())>> = true;

// One part of a message. It points to the value, so it lasts for one expression.
class Piece {
 public:
  Piece(const char* value) : value_(value), print_(print_characters) {}
  template <typename T>
  Piece(const T& value) : value_(&value), print_(print<T>) {}

  void append_to(Text& text) const { print_(text, value_); }

 private:
  static void print_characters(Text& text, const void* value) {
    append(text, static_cast<const char*>(value));
  }

  template <typename T>
  static void print(Text& text, const void* address) {
    const T& value = *static_cast<const T*>(address);
    if constexpr (std::is_integral_v<T> && sizeof(T) == 1 && !std::is_same_v<T, bool>) {
      text.add(static_cast<const char*>(address), 1);
    } else if constexpr (std::is_unsigned_v<T>) {
      append(text, static_cast<unsigned long long>(value));
    } else if constexpr (std::is_integral_v<T> || (std::is_enum_v<T> && std::is_convertible_v<T, int>)) {
      append(text, static_cast<long long>(value));
    } else if constexpr (kIsString<T>) {
      text.add(value.data(), value.size());
    } else {
      append(text, value);
    }
  }

  const void* value_;
  void (*print_)(Text&, const void*);
};

enum class ErrorKind { Runtime, Index, Value, Type, NotImplemented, OutOfMemory };

class WINNOW_API Error : public std::exception {
 public:
  Error(ErrorKind kind, const Text& message) : kind_(kind), message_(message) {}
  const char* what() const noexcept override;
  const char* what_without_backtrace() const noexcept { return what(); }
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
  Text message_;
};

// Throws an Error. `otherwise` is its message if there are no pieces.
[[noreturn]] WINNOW_API void fail(ErrorKind kind, const char* otherwise, std::initializer_list<Piece> pieces);
WINNOW_API void warn(std::initializer_list<Piece> pieces);

}  // namespace light
}  // namespace at

#define WINNOW_CHECK(kind, condition, spelling, ...)                                                      \
  if (C10_UNLIKELY(!(condition))) {                                                                       \
    ::at::fail(::at::ErrorKind::kind, "Expected " spelling " to be true, but got false.", {__VA_ARGS__}); \
  }

#define TORCH_CHECK(condition, ...) WINNOW_CHECK(Runtime, condition, #condition, __VA_ARGS__)
#define TORCH_CHECK_INDEX(condition, ...) WINNOW_CHECK(Index, condition, #condition, __VA_ARGS__)
#define TORCH_CHECK_VALUE(condition, ...) WINNOW_CHECK(Value, condition, #condition, __VA_ARGS__)
#define TORCH_CHECK_TYPE(condition, ...) WINNOW_CHECK(Type, condition, #condition, __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(condition, ...) \
  WINNOW_CHECK(NotImplemented, condition, #condition, __VA_ARGS__)
#define TORCH_INTERNAL_ASSERT(condition, ...) \
  WINNOW_CHECK(Runtime, condition, #condition, #condition " INTERNAL ASSERT FAILED. ", __VA_ARGS__)
#define AT_ASSERT(...)                 \
  do {                                 \
    TORCH_INTERNAL_ASSERT(__VA_ARGS__) \
  } while (false)
#define AT_ASSERTM(...) AT_ASSERT(__VA_ARGS__)
#define AT_ERROR(...) ::at::fail(::at::ErrorKind::Runtime, "", {__VA_ARGS__})
#define TORCH_WARN(...) ::at::warn({__VA_ARGS__});
