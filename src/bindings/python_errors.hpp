// Carries winnow's three exceptions between C++ and the classes of winnow.errors. All of it needs the GIL.
#pragma once

#include <system_error>

#include "base/errors.hpp"
#include "base/python.hpp"

namespace winnow::bindings {

// Null, with a Python exception set, if there is none.
inline Owned imported(const char* module, const char* name) {
  const Owned found(PyImport_ImportModule(module));
  return Owned(found ? PyObject_GetAttrString(found.get(), name) : nullptr);
}

inline PyObject* raise_in_python(const char* kind, std::string_view message) {
  const Owned type = imported("winnow.errors", kind);
  const Owned text(PyUnicode_DecodeUTF8(message.data(), static_cast<Py_ssize_t>(message.size()), "replace"));
  if (type && text) PyErr_SetObject(type.get(), text.get());
  return nullptr;
}

template <PyCFunction kFunction>
PyObject* guarded(PyObject* module, PyObject* arguments) {
  try {
    return kFunction(module, arguments);
  } catch (const base::UsageError& error) {
    return raise_in_python("UsageError", error.what());
  } catch (const base::MachineError& error) {
    return raise_in_python("InfrastructureError", error.what());
  } catch (const std::system_error& error) {
    return raise_in_python("InfrastructureError", error.what());
  } catch (const base::Cancelled& error) {
    return raise_in_python("Cancelled", error.what());
  }
}

// Takes over the result of a call into Python. If that raised, throws the like.
inline Owned checked(PyObject* result) {
  if (result != nullptr) return Owned(result);
  PyObject* parts[3] = {};
  PyErr_Fetch(&parts[0], &parts[1], &parts[2]);
  PyErr_NormalizeException(&parts[0], &parts[1], &parts[2]);
  const Owned type(parts[0]);
  const Owned value(parts[1]);
  const Owned traceback(parts[2]);
  const auto is = [&type](const char* kind) {
    return PyErr_GivenExceptionMatches(type.get(), imported("winnow.errors", kind).get()) != 0;
  };
  if (is("Cancelled")) throw base::Cancelled();
  const Owned text(PyObject_Str(value.get()));
  const char* message = text ? PyUnicode_AsUTF8AndSize(text.get(), nullptr) : nullptr;
  PyErr_Clear();
  if (message == nullptr) message = "Python failed";
  if (is("UsageError")) throw base::UsageError(message);
  throw base::MachineError(message);
}

}  // namespace winnow::bindings
