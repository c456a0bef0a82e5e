// Devices, layouts and TensorOptions.
#pragma once

#include <light/scalar.h>

namespace at {
inline namespace light {

enum class DeviceType : int8_t { CPU = 0, CUDA = 1, Meta = 9 };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kMeta = DeviceType::Meta;
using DeviceIndex = int8_t;

class WINNOW_API Device {
 public:
  Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
  explicit Device(const char* name);
#ifdef WINNOW_HAS_string
  Device(const std::string& name) : Device(name.c_str()) {}
#endif

  DeviceType type() const { return type_; }
  DeviceIndex index() const { return index_; }
  bool has_index() const { return index_ >= 0; }
  bool is_cpu() const { return type_ == kCPU; }
  bool is_cuda() const { return type_ == kCUDA; }
  bool operator==(const Device& other) const { return type_ == other.type_ && index_ == other.index_; }
  bool operator!=(const Device& other) const { return !(*this == other); }

 private:
  DeviceType type_;
  DeviceIndex index_;
};

WINNOW_API void append(Text& text, DeviceType type);
WINNOW_API void append(Text& text, Device device);

enum class Layout : int8_t { Strided };
constexpr Layout kStrided = Layout::Strided;

enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

namespace Reduction {
enum Reduction { None, Mean, Sum };
}

// A stand-in for std::optional, whose header is slow.
template <typename T>
struct Maybe {
  T value;
  bool given = false;

  T value_or(T otherwise) const { return given ? value : otherwise; }
};

WINNOW_API TypeMeta get_default_dtype();

class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(ScalarType type) : dtype_{type, true} {}
  TensorOptions(TypeMeta type) : TensorOptions(type.toScalarType()) {}
  TensorOptions(Device device) : device_{device, true} {}
  TensorOptions(DeviceType type) : TensorOptions(Device(type)) {}
  TensorOptions(DeviceType type, DeviceIndex index) : TensorOptions(Device(type, index)) {}
  TensorOptions(const char* device) : TensorOptions(Device(device)) {}
  TensorOptions(Layout) {}
  TensorOptions(MemoryFormat format) : format_{format, true} {}

  TensorOptions dtype(ScalarType type) const { return with(&TensorOptions::dtype_, type); }
  TensorOptions dtype(TypeMeta type) const { return dtype(type.toScalarType()); }
  template <typename T>
  TensorOptions dtype() const {
    return dtype(CppTypeToScalarType<T>::value);
  }
  TensorOptions device(Device device) const { return with(&TensorOptions::device_, device); }
  TensorOptions device(DeviceType type, DeviceIndex index) const { return device(Device(type, index)); }
  TensorOptions device(const char* name) const { return device(Device(name)); }
  TensorOptions layout(Layout) const { return *this; }
  TensorOptions memory_format(MemoryFormat format) const { return with(&TensorOptions::format_, format); }
  TensorOptions pinned_memory(bool pinned) const { return with(&TensorOptions::pinned_, pinned); }
  TensorOptions requires_grad(bool wanted) const { return with(&TensorOptions::requires_grad_, wanted); }

  TypeMeta dtype() const { return dtype_.given ? TypeMeta(dtype_.value) : get_default_dtype(); }
  Device device() const { return device_.value; }
  Layout layout() const { return kStrided; }
  bool requires_grad() const { return requires_grad_.value; }

  Maybe<ScalarType> given_dtype() const { return dtype_; }
  Maybe<Device> given_device() const { return device_; }
  Maybe<Layout> given_layout() const { return {kStrided}; }
  Maybe<MemoryFormat> given_format() const { return format_; }
  Maybe<bool> given_pinning() const { return pinned_; }

 private:
  template <typename T>
  TensorOptions with(Maybe<T> TensorOptions::*member, T value) const {
    TensorOptions changed = *this;
    changed.*member = {value, true};
    return changed;
  }

  Maybe<ScalarType> dtype_{kFloat};
  Maybe<Device> device_{kCPU};
  Maybe<MemoryFormat> format_{MemoryFormat::Preserve};
  Maybe<bool> pinned_{false};
  Maybe<bool> requires_grad_{false};
};

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(TypeMeta type) { return type; }
template <typename T>
TensorOptions dtype() {
  return CppTypeToScalarType<T>::value;
}
inline TensorOptions device(Device where) { return where; }
inline TensorOptions requires_grad(bool wanted = true) { return TensorOptions().requires_grad(wanted); }

}  // namespace light
}  // namespace at
