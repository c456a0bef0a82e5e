// Numbers, strings and sequences.
#include "light/runtime.hpp"

namespace winnow::runtime {

thread_local bool conversions_allowed = true;

namespace {

// For Python's functions that return -1 and set an exception.
template <typename T>
T unless_failed(T value) {
  if (value == static_cast<T>(-1) && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw at::Mismatch();
  }
  return value;
}

Owned or_mismatch(PyObject* result) {
  if (result != nullptr) return Owned(result);
  PyErr_Clear();
  throw at::Mismatch();
}

Owned as_integer(PyObject* object) {
  if (PyLong_Check(object)) return Owned(Py_NewRef(object));
  if (PyFloat_Check(object)) throw at::Mismatch();
  if (!conversions_allowed) return or_mismatch(PyNumber_Index(object));
  if (PyNumber_Check(object) == 0) throw at::Mismatch();
  return or_mismatch(PyNumber_Long(object));
}

}  // namespace
}  // namespace winnow::runtime

namespace at {
inline namespace light {

using namespace winnow::runtime;

long long Convert<long long>::from(Object* object) {
  return unless_failed(PyLong_AsLongLong(as_integer(python(object)).get()));
}
Object* Convert<long long>::to(const long long& value) { return opaque(checked(PyLong_FromLongLong(value))); }

unsigned long long Convert<unsigned long long>::from(Object* object) {
  return unless_failed(PyLong_AsUnsignedLongLong(as_integer(python(object)).get()));
}
Object* Convert<unsigned long long>::to(const unsigned long long& value) {
  return opaque(checked(PyLong_FromUnsignedLongLong(value)));
}

double Convert<double>::from(Object* object) {
  const bool is_float =
      PyFloat_Check(python(object)) || (binding_rules.int_is_a_float && PyLong_Check(python(object)));
  if (!conversions_allowed && !is_float) throw Mismatch();
  return unless_failed(PyFloat_AsDouble(python(object)));
}
Object* Convert<double>::to(const double& value) { return opaque(checked(PyFloat_FromDouble(value))); }

bool Convert<bool>::from(Object* object) {
  PyObject* value = python(object);
  if (PyBool_Check(value)) return value == Py_True;
  if (!conversions_allowed || PyType_GetSlot(Py_TYPE(value), Py_nb_bool) == nullptr) throw Mismatch();
  return unless_failed(PyObject_IsTrue(value)) != 0;
}
Object* Convert<bool>::to(const bool& value) { return opaque(PyBool_FromLong(value ? 1 : 0)); }

Scalar Convert<Scalar>::from(Object* object) {
  if (PyBool_Check(python(object))) return Convert<bool>::from(object);
  if (PyLong_Check(python(object))) return Convert<long long>::from(object);
  return Convert<double>::from(object);
}
Object* Convert<Scalar>::to(const Scalar& value) {
  if (value.isBoolean()) return to_python(value.toBool());
  return value.isFloatingPoint() ? to_python(value.toDouble()) : to_python(value.toLong());
}

Object* make_none() { return opaque(Py_NewRef(Py_None)); }
bool is_none(Object* object) { return python(object) == Py_None; }

Object* make_string(const char* characters, size_t size) {
  return opaque(checked(PyUnicode_FromStringAndSize(characters, static_cast<Py_ssize_t>(size))));
}

ArrayRef<char> characters_of(Object* object) {
  PyObject* text = python(object);
  if (PyBytes_Check(text)) return {PyBytes_AsString(text), static_cast<size_t>(PyBytes_Size(text))};
  Py_ssize_t size = 0;
  const char* characters = PyUnicode_AsUTF8AndSize(text, &size);
  if (characters == nullptr) or_mismatch(nullptr);
  return {characters, static_cast<size_t>(size)};
}

Object* make_tuple_of(std::initializer_list<Object*> items) {
  PyObject* tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  Py_ssize_t index = 0;
  for (Object* item : items) PyTuple_SetItem(tuple, index++, python(item));
  return opaque(tuple);
}

Object* make_list(size_t size) { return opaque(checked(PyList_New(static_cast<Py_ssize_t>(size)))); }

void set_item(Object* list, size_t index, Object* item) {
  PyList_SetItem(python(list), static_cast<Py_ssize_t>(index), python(item));
}

Object* make_dict() { return opaque(checked(PyDict_New())); }

void set_entry(Object* dict, Object* key, Object* value) {
  const Owned owned_key(python(key)), owned_value(python(value));
  if (PyDict_SetItem(python(dict), owned_key.get(), owned_value.get()) != 0) checked(nullptr);
}

Items::Items(Object* sequence) {
  PyObject* object = python(sequence);
  if (PySequence_Check(object) == 0 || PyUnicode_Check(object) || PyBytes_Check(object)) throw Mismatch();
  tuple_ = opaque(or_mismatch(PySequence_Tuple(object)).release());
}

Items::Items(Object* sequence, size_t expected_size) : Items(sequence) {
  if (size() != expected_size) throw Mismatch();
}

Items::~Items() { Py_DECREF(python(tuple_)); }

size_t Items::size() const { return static_cast<size_t>(PyTuple_Size(python(tuple_))); }

Object* Items::operator[](size_t index) const {
  return opaque(PyTuple_GetItem(python(tuple_), static_cast<Py_ssize_t>(index)));
}

}  // namespace light
}  // namespace at
