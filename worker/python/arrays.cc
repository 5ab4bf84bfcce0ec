// DeviceArray: a Tensor that Python sees as a buffer or through DLPack.

#include <array>
#include <optional>
#include <ranges>
#include <utility>

#include "common/base/error.h"
#include "worker/python/bindings.h"
#include "worker/runtime/dlpack.h"

namespace rankrun::worker::python {
namespace {

using namespace nb::literals;

constexpr const char* kCapsule = "dltensor";
constexpr const char* kUsedCapsule = "used_dltensor";

DType known_dtype(const std::string& name) {
  if (const auto dtype = dtype_named(name)) return *dtype;
  throw Error(Reason::FunctionError, "rankrun has no dtype {}; use booleans or numbers", name);
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  if (tensor.device == DeviceKind::Cpu) {
    return PyBuffer_FillInfo(view, self, tensor.data.get(),
                             static_cast<Py_ssize_t>(tensor.byte_count()), /*readonly=*/0, flags);
  }
  view->obj = nullptr;
  PyErr_SetString(PyExc_BufferError, "the array is in GPU memory; rankrun.as_numpy copies it");
  return -1;
}

// The buffer must be dense, and have the size that dtype and shape give.
Tensor from_buffer(nb::handle buffer, const std::string& dtype, const Shape& shape) {
  Tensor tensor{.dtype = known_dtype(dtype), .shape = shape};
  auto view = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(buffer.ptr(), view.get(), PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::shared_ptr<Py_buffer> owner(view.release(), [](Py_buffer* held) {
    const nb::gil_scoped_acquire gil;
    PyBuffer_Release(held);
    delete held;
  });
  if (std::cmp_not_equal(owner->len, tensor.byte_count())) {
    throw Error(Reason::FunctionError, "{} bytes are not a {}", owner->len, describe(tensor));
  }
  tensor.data = Buffer(owner, static_cast<std::byte*>(owner->buf));
  return tensor;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

bool is_dense(const Tensor& view, const int64_t* strides) {
  if (strides == nullptr || view.element_count() == 0) return true;
  for (const auto [axis, stride] : std::views::enumerate(dense_strides(view.shape))) {
    if (view.shape[axis] != 1 && strides[axis] != stride) return false;
  }
  return true;
}

Tensor from_capsule(nb::handle capsule) {
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kCapsule));
  if (managed == nullptr) throw nb::python_error();
  PyCapsule_SetName(capsule.ptr(), kUsedCapsule);
  const std::shared_ptr<DLManagedTensor> owner(managed, [](DLManagedTensor* held) {
    const nb::gil_scoped_acquire gil;
    if (held->deleter != nullptr) held->deleter(held);
  });

  const DLTensor& source = managed->dl_tensor;
  const std::optional<DType> dtype = runtime::dtype_with(source.dtype);
  if (!dtype) {
    throw Error(Reason::FunctionError, "rankrun has no dtype of {} bits with DLPack's type code {}",
                source.dtype.bits, source.dtype.code);
  }
  Device& device = current_context().device;
  runtime::check_reachable(source.device, device);
  Tensor view = runtime::view_of(source, *dtype, owner);
  if (is_dense(view, source.strides)) return view;
  const nb::gil_scoped_release released;
  const Tensor dense = runtime::compact(view, {source.strides, view.shape.size()}, device);
  return view.device == DeviceKind::Cpu ? dense : device.to_device(dense);
}

DLDevice place_of(const Tensor& tensor) {
  if (tensor.device == DeviceKind::Cpu) return {kDLCPU, 0};
  return runtime::dlpack_device(current_context().device);
}

nb::tuple place_as_tuple(const Tensor& tensor) {
  const DLDevice place = place_of(tensor);
  return nb::make_tuple(static_cast<int>(place.device_type), place.device_id);
}

Tensor copy_of(const Tensor& tensor) {
  Device& device = current_context().device;
  Tensor twin = tensor.device == DeviceKind::Cpu ? host_tensor(tensor.dtype, tensor.shape)
                                                 : device.allocate(tensor.dtype, tensor.shape);
  device.copy(tensor, twin);
  return twin;
}

// Every consumer takes the unversioned capsule. Its data is complete, so any stream may read it.
nb::object to_capsule(const Tensor& tensor, nb::handle /*stream*/, nb::handle /*max_version*/,
                      nb::handle wanted_place, nb::handle copy) {
  if (!wanted_place.is_none() && !place_as_tuple(tensor).equal(wanted_place)) {
    throw nb::buffer_error("the array is on another device; rankrun.as_numpy copies it");
  }
  if (tensor.device == DeviceKind::Cuda) {
    const nb::gil_scoped_release released;
    current_context().world.wait();
  }
  struct Export {
    Tensor tensor;
    Shape strides = dense_strides(tensor.shape);
    std::optional<DLManagedTensor> managed;
  };
  auto* held = new Export{copy.ptr() == Py_True ? copy_of(tensor) : tensor};
  held->managed = DLManagedTensor{
      .dl_tensor = {.data = held->tensor.data.get(),
                    .device = place_of(tensor),
                    .ndim = static_cast<int32_t>(tensor.shape.size()),
                    .dtype = runtime::dlpack_type(tensor.dtype),
                    .shape = held->tensor.shape.data(),
                    .strides = held->strides.data()},
      .manager_ctx = held,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); }};
  return nb::steal(PyCapsule_New(&*held->managed, kCapsule, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kCapsule) == 0) return;  // A consumer has taken it.
    auto* unused = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kCapsule));
    unused->deleter(unused);
  }));
}

}  // namespace

void define_arrays(nb::module_& module) {
  using Self = const Tensor&;
  static const std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}}};

  nb::class_<Tensor>(module, "DeviceArray", nb::type_slots(slots.data()))
      .def_prop_ro("dtype", [](Self self) { return std::string(name_of(self.dtype)); })
      .def_prop_ro("shape", [](Self self) { return nb::tuple(nb::cast(self.shape)); })
      .def_prop_ro("device", [](Self self) { return std::string(name_of(self.device)); })
      .def_prop_ro("address",
                   [](Self self) { return reinterpret_cast<uintptr_t>(self.data.get()); })
      .def_prop_ro("nbytes", &Tensor::byte_count)
      .def("copy", copy_of, Unlocked())
      .def(
          "to_host", [](Self self) { return current_context().device.to_host(self); }, Unlocked())
      .def(
          "to_device", [](Self self) { return current_context().device.to_device(self); },
          Unlocked())
      .def("__repr__",
           [](Self self) {
             return fmt::format("<DeviceArray {} on {}>", describe(self), name_of(self.device));
           })
      .def("__dlpack_device__", place_as_tuple)
      .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());

  module.def("from_buffer", from_buffer);
  module.def("from_capsule", from_capsule);
  module.def("check_reachable", [](int kind, int number) {
    runtime::check_reachable({static_cast<DLDeviceType>(kind), number}, current_context().device);
  });
  module.def("empty", [](const std::string& dtype, const Shape& shape) {
    return current_context().device.allocate(known_dtype(dtype), shape);
  });
}

}  // namespace rankrun::worker::python
