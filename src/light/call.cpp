// Calls into PyTorch: any operator by its schema, and the factories by their quicker Python functions.
#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "light/direct_allocation.hpp"

namespace at {
inline namespace light {

using namespace winnow::runtime;

namespace {

struct Operator {
  PyObject* function = nullptr;
  size_t positional = 0;
  std::vector<PyObject*> keywords;  // The names of the arguments after those.
};

Operator look_up(const std::string& name) {
  const size_t dot = name.find('.');
  const Owned aten = attribute(Owned(torch_attribute("ops")).get(), "aten");
  const Owned overload = attribute(attribute(aten.get(), name.substr(0, dot).c_str()).get(),
                                   dot == std::string::npos ? "default" : name.c_str() + dot + 1);
  Operator found{attribute(overload.get(), "_op").release()};
  const Items parameters(opaque(attribute(attribute(overload.get(), "_schema").get(), "arguments").get()));
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (attribute(python(parameters[i]), "kwarg_only").get() == Py_True) {
      found.keywords.push_back(attribute(python(parameters[i]), "name").release());
    } else {
      ++found.positional;
    }
  }
  return found;
}

// Names are literals in libraries that stay loaded, so their addresses serve as keys.
const Operator& operator_named(const char* name) {
  static std::unordered_map<const char*, Operator> known;
  const auto found = known.find(name);
  return found != known.end() ? found->second : known.emplace(name, look_up(name)).first->second;
}

// The functions behind torch.empty and the like. A candidate cannot replace these.
PyObject* factory(const char* name) {
  return attribute(attribute(Owned(torch_attribute("_C")).get(), "_VariableFunctions").get(), name).release();
}

// Null if no option is given.
Owned keywords_for(const TensorOptions& options) {
  static PyObject* const dtype_name = PyUnicode_InternFromString("dtype");
  static PyObject* const device_name = PyUnicode_InternFromString("device");
  Owned keywords;
  const auto set = [&keywords](PyObject* name, const Owned& value) {
    if (!keywords) keywords = own(PyDict_New());
    PyDict_SetItem(keywords.get(), name, value.get());
  };
  if (options.given_dtype().given) set(dtype_name, owned_value(options.given_dtype()));
  if (options.given_device().given) set(device_name, owned_value(options.device()));
  if (options.given_format().given)
    set(owned_value("memory_format").get(), owned_value(options.given_format()));
  if (options.given_pinning().value) set(owned_value("pin_memory").get(), owned_value(true));
  if (options.requires_grad()) set(owned_value("requires_grad").get(), owned_value(true));
  return keywords;
}

// Python has a default device that can be changed, and C++ has none.
TensorOptions with_device(const TensorOptions& options) { return options.device(options.device()); }

template <typename... Arguments>
Tensor allocate(PyObject*& function, const char* name, const TensorOptions& options,
                const Arguments&... arguments) {
  const HeldGil locked;
  if (function == nullptr) function = factory(name);
  const Owned positional(python(make_tuple_of({to_python(arguments)...})));
  const Owned result = own(PyObject_Call(function, positional.get(), keywords_for(options).get()));
  return Convert<Tensor>::from(opaque(result.get()));
}

}  // namespace

Call::Call() : lock_state_(PyGILState_Ensure()) {}

Call::~Call() {
  Py_XDECREF(python(result_));
  PyGILState_Release(static_cast<PyGILState_STATE>(lock_state_));
}

Object* Call::run_operator(const char* name, std::initializer_list<Object*> arguments) {
  Owned positional(python(make_tuple_of(arguments)));
  const Operator& op = operator_named(name);
  TORCH_CHECK(arguments.size() == op.positional + op.keywords.size(), "aten::", name,
              " has changed its schema");
  Owned keywords;
  if (!op.keywords.empty()) {
    keywords = own(PyDict_New());
    for (size_t i = 0; i < op.keywords.size(); ++i) {
      PyDict_SetItem(keywords.get(), op.keywords[i], python(arguments.begin()[op.positional + i]));
    }
    positional = own(PyTuple_GetSlice(positional.get(), 0, static_cast<Py_ssize_t>(op.positional)));
  }
  return result_ = opaque(checked(PyObject_Call(op.function, positional.get(), keywords.get())));
}

Object* Call::run_tensor(Object* values, TensorOptions options) {
  const Owned positional(python(make_tuple_of({values})));
  const Owned function(factory("tensor"));
  return result_ = opaque(checked(
             PyObject_Call(function.get(), positional.get(), keywords_for(with_device(options)).get())));
}

#define WINNOW_ALLOCATE(options, ...)  \
  static PyObject* function = nullptr; \
  return allocate(function, __func__, options, __VA_ARGS__)

Tensor empty(IntArrayRef size, TensorOptions options) {
  if (Tensor made = allocate_directly(Filling::Empty, size, options); made.defined()) return made;
  WINNOW_ALLOCATE(with_device(options), size);
}
Tensor zeros(IntArrayRef size, TensorOptions options) {
  if (Tensor made = allocate_directly(Filling::Zeros, size, options); made.defined()) return made;
  WINNOW_ALLOCATE(with_device(options), size);
}
Tensor ones(IntArrayRef size, TensorOptions options) { WINNOW_ALLOCATE(with_device(options), size); }
Tensor full(IntArrayRef size, const Scalar& value, TensorOptions options) {
  WINNOW_ALLOCATE(with_device(options), size, value);
}
Tensor empty_like(const Tensor& like, TensorOptions options) {
  if (Tensor made = allocate_directly(Filling::Empty, like, options); made.defined()) return made;
  WINNOW_ALLOCATE(options, like);
}
Tensor zeros_like(const Tensor& like, TensorOptions options) {
  if (Tensor made = allocate_directly(Filling::Zeros, like, options); made.defined()) return made;
  WINNOW_ALLOCATE(options, like);
}
Tensor ones_like(const Tensor& like, TensorOptions options) { WINNOW_ALLOCATE(options, like); }
Tensor full_like(const Tensor& like, const Scalar& value, TensorOptions options) {
  WINNOW_ALLOCATE(options, like, value);
}

Tensor from_blob(void* data, IntArrayRef size, IntArrayRef strides, TensorOptions options) {
  TORCH_CHECK(size.size() == strides.size(), "from_blob needs as many strides as sizes");
  Tensor tensor = empty({0}, options);
  int64_t span = 1;
  for (size_t i = 0; i < size.size() && span > 0; ++i)
    span = size[i] > 0 ? span + (size[i] - 1) * strides[i] : 0;
  const HeldGil locked;
  const Owned storage =
      own(PyObject_CallMethod(Owned(torch_attribute("_C")).get(), "_construct_storage_from_data_pointer",
                              "LOL", reinterpret_cast<long long>(data), owned_value(tensor.device()).get(),
                              static_cast<long long>(span) * tensor.element_size()));
  own(PyObject_CallMethod(tensor.shared()->object, "set_", "OiOO", storage.get(), 0, owned_value(size).get(),
                          owned_value(strides).get()));
  return tensor;
}

Tensor from_blob(void* data, IntArrayRef size, TensorOptions options) {
  std::vector<int64_t> strides(size.size(), 1);
  for (size_t i = size.size(); i > 1; --i)
    strides[i - 2] = strides[i - 1] * std::max<int64_t>(size[i - 1], 1);
  return from_blob(data, size, strides, options);
}

NoGradGuard::NoGradGuard() {
  const HeldGil locked;
  const Owned previous_state =
      own(PyObject_CallFunction(Owned(torch_attribute("set_grad_enabled")).get(), "O", Py_False));
  was_enabled_ = attribute(previous_state.get(), "prev").get() == Py_True;
}

NoGradGuard::~NoGradGuard() {
  if (!was_enabled_) return;
  const HeldGil locked;
  const Owned ignored(PyObject_CallFunction(Owned(torch_attribute("set_grad_enabled")).get(), "O", Py_True));
}

}  // namespace light
}  // namespace at
