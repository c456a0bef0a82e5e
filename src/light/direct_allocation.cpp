// A mangled name spells its parameters, so a PyTorch that has changed them simply lacks the symbol. The light
// headers' enums and Device have the layout of PyTorch's, and a size that is no symbol is a plain integer.
#include "light/direct_allocation.hpp"

#include <algorithm>
#include <new>

#include "base/shared_library.hpp"

namespace winnow::runtime {
namespace {

// An at::Tensor of PyTorch's. Its destructor makes it return through memory, as the real one does.
struct NativeTensor {
  void* implementation;
  ~NativeTensor();
};

// at::_ops::zeros has no memory format, and ignores a last argument.
template <typename Shape>
using Allocate = NativeTensor(Shape, std::optional<at::ScalarType>, std::optional<at::Layout>,
                              std::optional<at::Device>, std::optional<bool>,
                              std::optional<at::MemoryFormat>);

struct EntryPoints {
  base::SharedLibrary library{"libtorch_python.so"};
  Allocate<at::IntArrayRef>* empty = library.find<Allocate<at::IntArrayRef>>(
      "_ZN2at4_ops19empty_memory_format4callEN3c108ArrayRefINS2_6SymIntEEESt8optionalINS2_10Scala"
      "rTypeEES6_INS2_6LayoutEES6_INS2_6DeviceEES6_IbES6_INS2_12MemoryFormatEE");
  Allocate<at::IntArrayRef>* zeros = library.find<Allocate<at::IntArrayRef>>(
      "_ZN2at4_ops5zeros4callEN3c108ArrayRefINS2_6SymIntEEESt8optionalINS2_10ScalarTypeEES6_INS2_"
      "6LayoutEES6_INS2_6DeviceEES6_IbE");
  Allocate<void* const*>* empty_like = library.find<Allocate<void* const*>>(
      "_ZN2at4_ops10empty_like4callERKNS_6TensorESt8optionalIN3c1010ScalarTypeEES5_INS6_6LayoutEE"
      "S5_INS6_6DeviceEES5_IbES5_INS6_12MemoryFormatEE");
  Allocate<void* const*>* zeros_like = library.find<Allocate<void* const*>>(
      "_ZN2at4_ops10zeros_like4callERKNS_6TensorESt8optionalIN3c1010ScalarTypeEES5_INS6_6LayoutEE"
      "S5_INS6_6DeviceEES5_IbES5_INS6_12MemoryFormatEE");
  PyObject* (*wrap)(const NativeTensor&) =
      library.find<PyObject*(const NativeTensor&)>("_Z16THPVariable_WrapRKN2at10TensorBaseE");
  int32_t (*destroy)(void**) = library.find<int32_t(void**)>("aoti_torch_delete_tensor_object");
};

const EntryPoints& entry_points() {
  static const EntryPoints found;
  return found;
}

NativeTensor::~NativeTensor() { entry_points().destroy(new (std::nothrow) void*(implementation)); }

template <typename T>
std::optional<T> if_given(at::Maybe<T> maybe) {
  return maybe.given ? std::optional(maybe.value) : std::nullopt;
}

template <typename Shape>
at::Tensor allocate_with(Allocate<Shape>* allocate, Shape shape, const at::TensorOptions& options) {
  const EntryPoints& torch = entry_points();
  if (allocate == nullptr || torch.wrap == nullptr || torch.destroy == nullptr || options.requires_grad())
    return {};
  const HeldGil locked;
  try {
    const NativeTensor made =
        allocate(shape, if_given(options.given_dtype()), std::nullopt, if_given(options.given_device()),
                 if_given(options.given_pinning()), if_given(options.given_format()));
    PyObject* object = checked(torch.wrap(made));
    return at::Tensor(new at::Tensor::Shared{object, made.implementation});
  } catch (const std::exception&) {  // PyTorch's classes cannot be named here.
    PyErr_Clear();
    return {};
  }
}

}  // namespace

at::Tensor allocate_directly(Filling filling, at::IntArrayRef size, const at::TensorOptions& options) {
  // PyTorch would take a large negative size for the address of a symbol.
  if (std::ranges::any_of(size, [](int64_t length) { return length < 0; })) return {};
  return allocate_with(filling == Filling::Empty ? entry_points().empty : entry_points().zeros, size,
                       options);
}

at::Tensor allocate_directly(Filling filling, const at::Tensor& like, const at::TensorOptions& options) {
  if (!like.defined()) return {};
  return allocate_with<void* const*>(
      filling == Filling::Empty ? entry_points().empty_like : entry_points().zeros_like,
      &like.shared()->implementation, options);
}

}  // namespace winnow::runtime
