// Element types, devices and memory formats, in C++ and in Python.
#include <array>
#include <map>
#include <string_view>

#include "light/runtime.hpp"

namespace at {
inline namespace light {
namespace {

using namespace winnow::runtime;

constexpr size_t kTypeNumbers = 32;

// Python's objects for the values of an enum, by number.
template <size_t N>
using Objects = std::array<PyObject*, N>;

const Objects<kTypeNumbers>& dtype_objects() {
  static const auto objects = [] {
    Objects<kTypeNumbers> found{};
#define WINNOW_FIND(name, number, python) found[number] = torch_attribute(#python);
    WINNOW_SCALAR_TYPES(WINNOW_FIND)
    return found;
  }();
  return objects;
}

const Objects<4>& format_objects() {
  static const Objects<4> objects{torch_attribute("contiguous_format"), torch_attribute("preserve_format"),
                                  torch_attribute("channels_last"), torch_attribute("channels_last_3d")};
  return objects;
}

template <typename Enum, size_t N>
Enum enumerator_of(Object* object, const Objects<N>& objects) {
  for (size_t i = 0; i < N; ++i) {
    if (objects[i] == python(object)) return static_cast<Enum>(i);
  }
  throw Mismatch();
}

template <typename Enum, size_t N>
Object* object_of(Enum value, const Objects<N>& objects) {
  PyObject* object = objects.at(static_cast<size_t>(value));
  TORCH_CHECK(object != nullptr, "the light header has no dtype number ", static_cast<int>(value));
  return opaque(Py_NewRef(object));
}

PyObject* device_class() {
  static PyObject* const found = torch_attribute("device");
  return found;
}

}  // namespace

const char* toString(ScalarType type) {
#define WINNOW_SPELL(name, number, python) \
  if (type == k##name) return #name;
  WINNOW_SCALAR_TYPES(WINNOW_SPELL)
  return "UNKNOWN_SCALAR";
}

size_t elementSize(ScalarType type) {
  if (type == kComplexDouble) return 16;
  if (type == kLong || type == kUInt64 || type == kDouble || type == kComplexFloat) return 8;
  if (type == kInt || type == kUInt32 || type == kFloat || type == kComplexHalf) return 4;
  if (type == kShort || type == kUInt16 || type == kHalf || type == kBFloat16) return 2;
  return 1;
}

bool isFloatingType(ScalarType type) {
  return (type >= kHalf && type <= kDouble) || (type >= kBFloat16 && type <= kFloat8_e4m3fn);
}

bool isComplexType(ScalarType type) { return type >= kComplexHalf && type <= kComplexDouble; }

bool isIntegralType(ScalarType type, bool include_bool) {
  return type <= kLong || (type >= kUInt16 && type <= kUInt64) || (include_bool && type == kBool);
}

TypeMeta get_default_dtype() {
  const HeldGil locked;
  static PyObject* const query = torch_attribute("get_default_dtype");
  return TypeMeta(Convert<ScalarType>::from(opaque(own(PyObject_CallNoArgs(query)).get())));
}

void append(Text& text, ScalarType type) { append(text, toString(type)); }

void append(Text& text, TypeMeta type) {
  constexpr std::array kFundamental{"unsigned char", "signed char", "short int", "int",
                                    "long int",      "c10::Half",   "float",     "double"};
  const auto number = static_cast<size_t>(type.toScalarType());
  if (number < kFundamental.size()) return append(text, kFundamental[number]);
  if (type == kBool) return append(text, "bool");
  append(text, "c10::");
  append(text, type.toScalarType());
}

void append(Text& text, DeviceType type) {
  append(text, type == kCPU ? "cpu" : type == kCUDA ? "cuda" : "meta");
}

void append(Text& text, Device device) {
  append(text, device.type());
  if (!device.has_index()) return;
  append(text, ":");
  append(text, static_cast<long long>(device.index()));
}

Device::Device(const char* name) : Device(kCPU) {
  const HeldGil locked;
  *this = Convert<Device>::from(opaque(own(PyObject_CallFunction(device_class(), "s", name)).get()));
}

Device Convert<Device>::from(Object* object) {
  if (!Py_IS_TYPE(python(object), reinterpret_cast<PyTypeObject*>(device_class()))) throw Mismatch();
  const Owned type_name = attribute(python(object), "type");
  const auto type = Convert<std::string_view>::from(opaque(type_name.get()));
  const Owned index = attribute(python(object), "index");
  return {type == "cpu"    ? kCPU
          : type == "cuda" ? kCUDA
                           : kMeta,
          index.get() == Py_None ? DeviceIndex{-1} : Convert<DeviceIndex>::from(opaque(index.get()))};
}

Object* Convert<Device>::to(const Device& value) {
  static std::map<std::pair<DeviceType, DeviceIndex>, PyObject*> made;
  PyObject*& object = made[{value.type(), value.index()}];
  if (object == nullptr) {
    Text name;
    append(name, value);
    object = checked(PyObject_CallFunction(device_class(), "s", name.c_str()));
  }
  return opaque(Py_NewRef(object));
}

ScalarType Convert<ScalarType>::from(Object* object) {
  return enumerator_of<ScalarType>(object, dtype_objects());
}
Object* Convert<ScalarType>::to(const ScalarType& value) { return object_of(value, dtype_objects()); }

MemoryFormat Convert<MemoryFormat>::from(Object* object) {
  return enumerator_of<MemoryFormat>(object, format_objects());
}
Object* Convert<MemoryFormat>::to(const MemoryFormat& value) { return object_of(value, format_objects()); }

Layout Convert<Layout>::from(Object* object) {
  if (python(object) != Owned(torch_attribute("strided")).get()) throw Mismatch();
  return kStrided;
}
Object* Convert<Layout>::to(const Layout&) { return opaque(torch_attribute("strided")); }

}  // namespace light
}  // namespace at
