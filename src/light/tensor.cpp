// A tensor's lifetime and description. Reading the description needs no lock.
#include "light/runtime.hpp"

namespace winnow::runtime {

namespace {

// A getter of torch/csrc/inductor/aoti_torch/c/shim.h.
template <typename T>
class Getter {
 public:
  void bind(const char* symbol) { function_ = reinterpret_cast<Function*>(at::torch_function(symbol)); }

  T operator()(const at::Tensor& tensor) const {
    TORCH_CHECK(tensor.defined(), "this tensor is undefined");
    T value{};
    TORCH_CHECK(function_(&tensor.shared()->implementation, &value) == 0,
                "this tensor has no plain storage or strides");
    return value;
  }

 private:
  using Function = int32_t(void* handle, T* value);
  Function* function_ = nullptr;
};

Getter<void*> get_data;
Getter<int64_t> get_dim, get_numel, get_offset;
Getter<int64_t*> get_sizes, get_strides;
Getter<int32_t> get_dtype, get_device_type, get_device_index;

size_t wrap_dimension(int64_t dimension, int64_t rank) {
  TORCH_CHECK_INDEX(rank > 0, "Dimension specified as ", dimension, " but tensor has no dimensions");
  TORCH_CHECK_INDEX(dimension >= -rank && dimension < rank,
                    "Dimension out of range (expected to be in range of [", -rank, ", ", rank - 1,
                    "], but got ", dimension, ")");
  return dimension < 0 ? dimension + rank : dimension;
}

}  // namespace

void bind_tensor_interface() {
  get_data.bind("aoti_torch_get_data_ptr");
  get_dim.bind("aoti_torch_get_dim");
  get_numel.bind("aoti_torch_get_numel");
  get_offset.bind("aoti_torch_get_storage_offset");
  get_sizes.bind("aoti_torch_get_sizes");
  get_strides.bind("aoti_torch_get_strides");
  get_dtype.bind("aoti_torch_get_dtype");
  get_device_type.bind("aoti_torch_get_device_type");
  get_device_index.bind("aoti_torch_get_device_index");
}

}  // namespace winnow::runtime

namespace at {
inline namespace light {

using namespace winnow::runtime;

Tensor Convert<Tensor>::from(Object* object) {
  static auto* const tensor_class = reinterpret_cast<PyTypeObject*>(torch_attribute("Tensor"));
  static PyObject* const address_name = PyUnicode_InternFromString("_cdata");
  if (!PyObject_TypeCheck(python(object), tensor_class)) throw Mismatch();
  void* implementation = PyLong_AsVoidPtr(own(PyObject_GetAttr(python(object), address_name)).get());
  return Tensor(new Tensor::Shared{Py_NewRef(python(object)), implementation});
}

Object* Convert<Tensor>::to(const Tensor& value) {
  return value.defined() ? opaque(Py_NewRef(value.shared()->object)) : make_none();
}

Tensor::Tensor(const Tensor& other) : shared_(other.shared_) {
  if (shared_ != nullptr) ++shared_->references;
}

Tensor::~Tensor() {
  if (shared_ == nullptr || --shared_->references > 0) return;
  // A static tensor outlives the interpreter.
  if (Py_IsInitialized() != 0) {
    const HeldGil locked;
    Py_DECREF(shared_->object);
  }
  delete shared_;
}

bool Tensor::is_same(const Tensor& other) const {
  if (!defined() || !other.defined()) return defined() == other.defined();
  return shared_->implementation == other.shared_->implementation;
}

int64_t Tensor::dim() const { return get_dim(*this); }
int64_t Tensor::numel() const { return defined() ? get_numel(*this) : 0; }
int64_t Tensor::storage_offset() const { return get_offset(*this); }
IntArrayRef Tensor::sizes() const { return {get_sizes(*this), static_cast<size_t>(dim())}; }
IntArrayRef Tensor::strides() const { return {get_strides(*this), static_cast<size_t>(dim())}; }
int64_t Tensor::size(int64_t dimension) const { return get_sizes(*this)[wrap_dimension(dimension, dim())]; }
int64_t Tensor::stride(int64_t dimension) const {
  return get_strides(*this)[wrap_dimension(dimension, dim())];
}
ScalarType Tensor::scalar_type() const { return static_cast<ScalarType>(get_dtype(*this)); }
TensorOptions Tensor::options() const { return TensorOptions(scalar_type()).device(device()); }

Device Tensor::device() const {
  return {static_cast<DeviceType>(get_device_type(*this)), static_cast<DeviceIndex>(get_device_index(*this))};
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  const IntArrayRef lengths = sizes(), steps = strides();
  const size_t rank = lengths.size();
  const bool channels_last = format == MemoryFormat::ChannelsLast || format == MemoryFormat::ChannelsLast3d;
  if (channels_last && rank != (format == MemoryFormat::ChannelsLast ? 4 : 5)) return false;
  if (!channels_last && numel() == 0) return true;
  int64_t expected = 1;
  for (size_t i = 0; i < rank; ++i) {
    // From the innermost dimension outwards. With channels last that is 1, rank - 1, ..., 2, 0.
    size_t dimension = rank - 1 - i;
    if (channels_last && dimension > 0) dimension = i == 0 ? 1 : dimension + 1;
    if (lengths[dimension] != 1 && steps[dimension] != expected) return false;
    expected *= lengths[dimension];
  }
  return true;
}

bool Tensor::requires_grad() const {
  const HeldGil locked;
  return defined() && attribute(shared_->object, "requires_grad").get() == Py_True;
}

void* Tensor::data_ptr() const { return get_data(*this); }

void* Tensor::checked_data(ScalarType expected) const {
  TORCH_CHECK(scalar_type() == expected, "expected scalar type ", expected, " but found ", scalar_type());
  return data_ptr();
}

}  // namespace light
}  // namespace at
