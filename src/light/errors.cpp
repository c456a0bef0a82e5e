#include <array>
#include <string>

#include "light/runtime.hpp"

namespace winnow::runtime {
namespace {

// In the order of at::ErrorKind. No class here derives from a later one.
std::array<PyObject*, 6> exception_classes() {
  PyObject* torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  PyObject* out_of_memory =
      torch != nullptr ? PyDict_GetItemString(PyModule_GetDict(torch), "OutOfMemoryError") : nullptr;
  return {PyExc_RuntimeError,        PyExc_IndexError,
          PyExc_ValueError,          PyExc_TypeError,
          PyExc_NotImplementedError, out_of_memory != nullptr ? out_of_memory : PyExc_MemoryError};
}

at::Text joined(std::initializer_list<at::Piece> pieces) {
  at::Text text;
  for (const at::Piece& piece : pieces) piece.append_to(text);
  return text;
}

}  // namespace

PyObject* checked(PyObject* result) {
  if (result != nullptr) return result;
  PyObject *type = nullptr, *value = nullptr, *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  const std::array references{Owned(type), Owned(value), Owned(traceback), Owned(PyObject_Str(value))};
  const char* message = references[3] ? PyUnicode_AsUTF8AndSize(references[3].get(), nullptr) : nullptr;
  PyErr_Clear();
  const auto classes = exception_classes();
  std::size_t kind = classes.size() - 1;
  while (kind > 0 && PyErr_GivenExceptionMatches(type, classes[kind]) == 0) --kind;
  at::fail(static_cast<at::ErrorKind>(kind), message != nullptr ? message : "", {});
}

void set_python_error(const at::Error& error) {
  PyErr_Format(exception_classes()[static_cast<std::size_t>(error.kind())], "%s", error.what());
}

}  // namespace winnow::runtime

namespace at {
inline namespace light {

Text::Text(const Text& other) { add(other.c_str(), other.size_); }

Text::~Text() { free(characters_); }

void Text::add(const char* characters, size_t count) {
  auto* grown = static_cast<char*>(realloc(characters_, size_ + count + 1));
  if (grown == nullptr) throw std::bad_alloc();
  characters_ = grown;
  memcpy(characters_ + size_, characters, count);
  size_ += count;
  characters_[size_] = '\0';
}

void append(Text& text, const char* value) { text.add(value, strlen(value)); }
void append(Text& text, long long value) { append(text, std::to_string(value).c_str()); }
void append(Text& text, unsigned long long value) { append(text, std::to_string(value).c_str()); }

void append(Text& text, const void* value) {
  std::array<char, 32> digits{};
  snprintf(digits.data(), digits.size(), "%#zx", reinterpret_cast<size_t>(value));
  append(text, digits.data());
}

void append(Text& text, double value) {
  std::array<char, 32> digits{};
  snprintf(digits.data(), digits.size(), "%g", value);
  append(text, digits.data());
}

void append(Text& text, IntArrayRef values) {
  append(text, "[");
  for (size_t i = 0; i < values.size(); ++i) {
    if (i > 0) append(text, ", ");
    append(text, static_cast<long long>(values[i]));
  }
  append(text, "]");
}

const char* Error::what() const noexcept { return message_.c_str(); }

void fail(ErrorKind kind, const char* otherwise, std::initializer_list<Piece> pieces) {
  using winnow::runtime::joined;
  throw Error(kind, pieces.size() > 0 ? joined(pieces) : joined({otherwise}));
}

void warn(std::initializer_list<Piece> pieces) {
  const winnow::HeldGil locked;
  if (PyErr_WarnEx(PyExc_UserWarning, winnow::runtime::joined(pieces).c_str(), 1) != 0) {
    winnow::runtime::checked(nullptr);
  }
}

}  // namespace light
}  // namespace at
