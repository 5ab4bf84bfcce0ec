// What a C++ or CUDA module can ask of its rank. It needs C++17, and links to TVM-FFI alone.
//
//   tvm::ffi::Tensor sum(tvm::ffi::Tensor x) { return rankrun::world().all_reduce(x); }
//   TVM_FFI_DLL_EXPORT_TYPED_FUNC(main, sum);
//
// Errors are tvm::ffi::Error exceptions. Let them pass: they end the rank with their cause.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

struct CUstream_st;

// Calls the worker's global function rankrun.NAME, which is looked up once.
#define RANKRUN_HOST(NAME)                                                  \
  ([]() -> const ::tvm::ffi::Function& {                                    \
    static const auto function = ::rankrun::detail::host("rankrun." #NAME); \
    return function;                                                        \
  }())

namespace rankrun {
inline namespace module_v1 {

using tvm::ffi::Tensor;
using tvm::ffi::TensorView;

namespace detail {

inline tvm::ffi::Function host(const char* name) {
  if (auto function = tvm::ffi::Function::GetGlobal(name)) return *function;
  TVM_FFI_THROW(RuntimeError) << name << " is missing: run this module as a rankrun job";
  TVM_FFI_UNREACHABLE();
}

}  // namespace detail

// A Tensor or a TensorView as an argument, temporaries included.
struct Operand : TensorView {
  Operand(const Tensor& tensor) : TensorView(tensor) {}
  Operand(const TensorView& view) : TensorView(view) {}
  const TensorView& view() const { return *this; }
};

// An integer average rounds towards zero.
enum class Op { Sum = 0, Product = 1, Min = 2, Max = 3, Average = 4 };

// An ordered group of ranks. Roots and peers are places in the group. Every member makes the same
// calls in the same order, from one thread at a time.
//
// Tensors are contiguous and on the rank's device. They are split and joined along their first
// axis. Each form with `out` fills a tensor that has the result's dtype and element count; only in
// all_reduce may that be the input. On CUDA, operations are ordered on cuda_stream().
class Group {
 public:
  int rank() const { return RANKRUN_HOST(rank)(handle_).cast<int>(); }
  int size() const { return RANKRUN_HOST(size)(handle_).cast<int>(); }

  // The group of these members, in this order. They alone call it. Later calls cost a look-up.
  Group subgroup(const std::vector<int>& ranks) const {
    return Group(RANKRUN_HOST(subgroup)(handle_, tvm::ffi::Array<int>(ranks)).cast<void*>());
  }

  Tensor all_reduce(Operand in, Op op = Op::Sum) const {
    return RANKRUN_HOST(all_reduce)(handle_, in.view(), nullptr, op).cast<Tensor>();
  }
  void all_reduce(Operand in, Operand out, Op op = Op::Sum) const {
    RANKRUN_HOST(all_reduce)(handle_, in.view(), out.view(), op);
  }

  // Member i gets part i of the reduction.
  Tensor reduce_scatter(Operand in, Op op = Op::Sum) const {
    return RANKRUN_HOST(reduce_scatter)(handle_, in.view(), nullptr, op).cast<Tensor>();
  }
  void reduce_scatter(Operand in, Operand out, Op op = Op::Sum) const {
    RANKRUN_HOST(reduce_scatter)(handle_, in.view(), out.view(), op);
  }

  Tensor all_gather(Operand in) const {
    return RANKRUN_HOST(all_gather)(handle_, in.view(), nullptr).cast<Tensor>();
  }
  void all_gather(Operand in, Operand out) const {
    RANKRUN_HOST(all_gather)(handle_, in.view(), out.view());
  }

  // Part j of member i's input becomes part i of member j's result.
  Tensor all_to_all(Operand in) const {
    return RANKRUN_HOST(all_to_all)(handle_, in.view(), nullptr).cast<Tensor>();
  }
  void all_to_all(Operand in, Operand out) const {
    RANKRUN_HOST(all_to_all)(handle_, in.view(), out.view());
  }

  // Overwrites the other members' tensors with the root's.
  void broadcast(Operand tensor, int root = 0) const {
    RANKRUN_HOST(broadcast)(handle_, tensor.view(), root);
  }

  // Only the root needs an input.
  void scatter(std::optional<Operand> in, Operand out, int root = 0) const {
    RANKRUN_HOST(scatter)(handle_, or_none(in), out.view(), root);
  }

  // Only the root gets a result, and only the root needs an output.
  std::optional<Tensor> gather(Operand in, int root = 0) const {
    const tvm::ffi::Any whole = RANKRUN_HOST(gather)(handle_, in.view(), nullptr, root);
    return whole == nullptr ? std::nullopt : std::optional(whole.cast<Tensor>());
  }
  void gather(Operand in, std::optional<Operand> out, int root = 0) const {
    RANKRUN_HOST(gather)(handle_, in.view(), or_none(out), root);
  }

  // Messages between two members match in order, and recv checks tag, dtype and element count. A
  // send may wait for its recv, so members that do both, as in a ring, use send_recv.
  void send(Operand in, int to, int tag = 0) const {
    RANKRUN_HOST(send)(handle_, in.view(), to, tag);
  }
  void recv(Operand out, int from, int tag = 0) const {
    RANKRUN_HOST(recv)(handle_, out.view(), from, tag);
  }
  void send_recv(Operand in, int to, Operand out, int from, int tag = 0) const {
    RANKRUN_HOST(send_recv)(handle_, in.view(), to, tag, out.view(), from, tag);
  }

  // Returns when every member has called it, and the work on its stream is done.
  void barrier() const { RANKRUN_HOST(barrier)(handle_); }

  // For rankrun/mpi.h and rankrun/nccl.h.
  void* native_handle() const { return RANKRUN_HOST(native_handle)(handle_).cast<void*>(); }

 private:
  friend Group world();
  friend Group axis(const std::string& name);
  explicit Group(void* handle) : handle_(handle) {}

  static tvm::ffi::AnyView or_none(const std::optional<Operand>& tensor) {
    return tensor ? tvm::ffi::AnyView(tensor->view()) : tvm::ffi::AnyView();
  }

  void* handle_;
};

inline Group world() { return Group(nullptr); }
inline int rank() { return world().rank(); }
inline int world_size() { return world().size(); }

// The ranks that differ from this one only along a mesh axis, in that axis's order. They all call
// it, as they would Group::subgroup.
inline Group axis(const std::string& name) { return Group(RANKRUN_HOST(axis)(name).cast<void*>()); }

// The mesh, and this rank's place on it. Without spec.mesh there is one axis, "ranks".
inline std::vector<std::string> mesh_axes() {
  const auto names = RANKRUN_HOST(mesh_axes)().cast<tvm::ffi::Array<tvm::ffi::String>>();
  return {names.begin(), names.end()};
}
inline int axis_size(const std::string& name) { return RANKRUN_HOST(axis_size)(name).cast<int>(); }
inline int coordinate(const std::string& name) {
  return RANKRUN_HOST(coordinate)(name).cast<int>();
}

// The name of the item that the function is called for. Empty in a job without items.
inline std::string item() {
  const char* name = std::getenv("RANKRUN_ITEM");
  return name == nullptr ? "" : name;
}

// Among the ranks of this pod.
inline int local_rank() { return RANKRUN_HOST(local_rank)().cast<int>(); }
inline int local_size() { return RANKRUN_HOST(local_size)().cast<int>(); }

// From 1.
inline int attempt() { return RANKRUN_HOST(attempt)().cast<int>(); }

// Commits the folder $RANKRUN_CHECKPOINT. All ranks call it, once they have closed their files.
inline void checkpoint() { RANKRUN_HOST(checkpoint)(); }

// Whether the job has been told to stop. It turns true at the same call on all ranks, and a rank
// that has called it is not killed by the SIGTERM.
inline bool stopping() { return RANKRUN_HOST(stopping)().cast<bool>(); }

// Where the arguments are: the CPU, or this rank's GPU.
inline DLDevice device() { return RANKRUN_HOST(device)().cast<DLDevice>(); }
inline constexpr DLDevice kHost{kDLCPU, 0};

// The cudaStream_t to launch kernels on; null on the CPU.
inline CUstream_st* cuda_stream() {
  return static_cast<CUstream_st*>(RANKRUN_HOST(stream)().cast<void*>());
}

// The dtype of an arithmetic type.
template <typename T>
constexpr DLDataType dtype_of() {
  static_assert(std::is_arithmetic_v<T>);
  constexpr DLDataTypeCode kCode = std::is_same_v<T, bool>       ? kDLBool
                                   : std::is_floating_point_v<T> ? kDLFloat
                                   : std::is_signed_v<T>         ? kDLInt
                                                                 : kDLUInt;
  return {kCode, sizeof(T) * 8, 1};
}

// Uninitialised tensors.
inline Tensor empty(const tvm::ffi::Shape& shape, DLDataType dtype, DLDevice where = device()) {
  return Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, shape, dtype, where);
}
template <typename T>
Tensor empty(const tvm::ffi::Shape& shape, DLDevice where = device()) {
  return empty(shape, dtype_of<T>(), where);
}
inline Tensor empty_like(Operand tensor) {
  return empty(tensor.shape(), tensor.dtype(), tensor.device());
}

// Copies between tensors of one size in bytes, each on the host or on this rank's device, after the
// work on cuda_stream(). It returns when the data has arrived.
inline void copy(Operand from, Operand to) { RANKRUN_HOST(copy)(from.view(), to.view()); }

// A tensor's first element. Throws a TypeError if its dtype is another.
template <typename T>
T* data(Operand tensor) {
  if (tensor.dtype() != dtype_of<T>()) {
    TVM_FFI_THROW(TypeError) << "expected " << dtype_of<T>() << " but got " << tensor.dtype();
  }
  return reinterpret_cast<T*>(static_cast<std::byte*>(tensor.data_ptr()) + tensor.byte_offset());
}

}  // namespace module_v1
}  // namespace rankrun

#undef RANKRUN_HOST
