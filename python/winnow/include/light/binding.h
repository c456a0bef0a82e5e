// PYBIND11_MODULE with m.def(), py::arg() and defaults.
#pragma once

#include <light/convert.h>

namespace at {
inline namespace light {

// Bound functions run without the interpreter's lock, so that the threads they start can call operators.
class WINNOW_API Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  ~Unlocked();

 private:
  void* thread_;
};

template <typename Parameter>
struct Argument {
  using Value = std::decay_t<Parameter>;
  explicit Argument(Object* object) : held(Convert<Value>::from(object)) {}

  decltype(Convert<Value>::from(nullptr)) held;

  decltype(auto) get() {
    if constexpr (std::is_same_v<Parameter, Tensor>) {
      return (held);  // Copied, so that the last reference goes while the lock is held.
    } else if constexpr (std::is_same_v<decltype(held), Value>) {
      return static_cast<Parameter&&>(held);
    } else {
      return Value(held.operator Value());
    }
  }
};

template <typename Result, typename... Parameters>
struct Signature {
  static constexpr size_t kArity = sizeof...(Parameters);

  template <typename Function>
  static Object* invoke(void* function, Object* const* objects) {
    return unpack(*static_cast<Function*>(function), objects, std::make_index_sequence<kArity>());
  }

  template <typename Function, size_t... I>
  static Object* unpack(Function& function, Object* const* objects, std::index_sequence<I...>) {
    return run(function, Argument<Parameters>(objects[I])...);
  }

  template <typename Function>
  static Object* run(Function& function, Argument<Parameters>&&... arguments) {
    if constexpr (std::is_void_v<Result>) {
      (Unlocked(), function(arguments.get()...));
      return make_none();
    } else {
      Result result = (Unlocked(), function(arguments.get()...));
      return to_python(result);
    }
  }
};

template <typename Result, typename... Parameters>
Signature<Result, Parameters...> signature_of(Result (*)(Parameters...));
template <typename Result, typename Lambda, typename... Parameters>
Signature<Result, Parameters...> signature_of(Result (Lambda::*)(Parameters...) const);
template <typename Lambda>
auto signature_of(const Lambda&) -> decltype(signature_of(&Lambda::operator()));

// py::arg("name") = value
struct NamedParameter {
  explicit NamedParameter(const char* spelling) : name(spelling) {}
  template <typename T>
  NamedParameter& operator=(const T& value) {
    fallback = to_python(value);
    return *this;
  }

  const char* name;
  Object* fallback = nullptr;
};

struct NoneValue {};
inline Object* to_python(NoneValue) { return make_none(); }

struct ReleasesLock {};
template <typename Guard>
struct CallGuard {
  static_assert(std::is_same_v<Guard, ReleasesLock>);
};

// torch::wrap_pybind_function turns every standard exception into a RuntimeError.
struct TorchErrors {};
template <typename Function>
struct Wrapped {
  Function function;
};

// What may follow the function in m.def().
struct Extra {
  Extra(const char* text) : documentation(text) {}
  Extra(const NamedParameter& named) : parameter(&named) {}
  Extra(CallGuard<ReleasesLock>) {}
  Extra(TorchErrors) : torch_errors(true) {}

  const char* documentation = nullptr;
  const NamedParameter* parameter = nullptr;
  bool torch_errors = false;
};

class WINNOW_API Module {
 public:
  using Invoke = Object* (*)(void* function, Object* const* arguments);

  explicit Module(Object* module) : module_(module) {}

  template <typename Function, typename... Extras>
  Module& def(const char* name, Function function, const Extras&... extras) {
    using Shape = decltype(signature_of(function));
    add(name, Shape::template invoke<Function>, new Function(function), Shape::kArity, {Extra(extras)...});
    return *this;
  }
  template <typename Function, typename... Extras>
  Module& def(const char* name, Wrapped<Function> wrapped, const Extras&... extras) {
    return def(name, wrapped.function, extras..., TorchErrors());
  }

  struct Attribute {
    template <typename T>
    void operator=(const T& value) {
      module->set(name, to_python(value));
    }

    Module* module;
    const char* name;
  };
  Attribute attr(const char* name) { return {this, name}; }
  Attribute doc() { return attr("__doc__"); }

 private:
  void add(const char* name, Invoke invoke, void* function, size_t arity,
           std::initializer_list<Extra> extras);
  void set(const char* name, Object* value);

  Object* module_;
};

}  // namespace light
}  // namespace at

#ifndef WINNOW_LIGHT_RUNTIME
namespace pybind11 {
using module = at::Module;
using module_ = at::Module;
using arg = at::NamedParameter;
using none = at::NoneValue;
using gil_scoped_release = at::ReleasesLock;
template <typename Guard>
using call_guard = at::CallGuard<Guard>;
}  // namespace pybind11
namespace py = pybind11;

namespace torch {
template <typename Function>
Wrapped<Function> wrap_pybind_function(Function function) {
  return {function};
}
}  // namespace torch

#define WINNOW_MODULE(name, variable) extern "C" WINNOW_API void winnow_module_##name(::at::Module& variable)
#define PYBIND11_MODULE(name, variable) WINNOW_MODULE(name, variable)
#endif
