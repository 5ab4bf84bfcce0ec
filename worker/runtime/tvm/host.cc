#include "worker/runtime/tvm/host.h"

#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

#include <optional>

#include "common/base/error.h"
#include "data/tensor/mesh.h"
#include "worker/protocol/requests.h"

namespace rankrun::worker::runtime {
namespace {

using Args = ffi::PackedArgs;

// An Error crosses a module as an FFI error whose kind is this prefix and the reason's name.
constexpr std::string_view kErrorKindPrefix = "rankrun.";

// TVM-FFI's globals belong to the process, and so does this.
std::optional<RankContext> current;

std::string kind_of(const Error& error) {
  return fmt::format("{}{}", kErrorKindPrefix, name_of(error.reason()));
}

int allocate(DLTensor* prototype, DLManagedTensorVersioned** out, void* error_context,
             void (*set_error)(void* context, const char* kind, const char* message)) {
  try {
    *out = allocate_like(*prototype, current->device).ToDLPackVersioned();
    return 0;
  } catch (...) {
    const Error error = current_error();
    set_error(error_context, kind_of(error).c_str(), error.what());
    return -1;
  }
}

// The first argument of every collective: null for the world, or what rankrun.subgroup returned.
collective::Communicator& group(Args args) {
  void* handle = args[0].cast<void*>();
  return handle == nullptr ? current->world : *static_cast<collective::Communicator*>(handle);
}

Tensor tensor(ffi::AnyView value) { return borrow(*value.cast<DLTensor*>(), current->device); }

std::optional<Tensor> optional_tensor(ffi::AnyView value) {
  return value == nullptr ? std::nullopt : std::optional(tensor(value));
}

collective::ReduceOp op(ffi::AnyView value) {
  return static_cast<collective::ReduceOp>(value.cast<int>());
}

collective::Transfer transfer(Args args, int first) {
  return {tensor(args[first]), args[first + 1].cast<int>(), args[first + 2].cast<int>()};
}

// A result is returned unless the module gave a tensor for it.
ffi::Any result(const std::optional<Tensor>& made, ffi::AnyView given) {
  return made && given == nullptr ? ffi::Any(to_ffi(*made, current->device)) : ffi::Any();
}

void define_placement() {
  define("rankrun.rank", [](Args args) -> ffi::Any { return group(args).rank(); });
  define("rankrun.size", [](Args args) -> ffi::Any { return group(args).size(); });
  define("rankrun.local_rank", [](Args) -> ffi::Any { return current->placement.local_rank; });
  define("rankrun.local_size", [](Args) -> ffi::Any { return current->placement.local_size; });
  define("rankrun.attempt", [](Args) -> ffi::Any { return current->placement.attempt; });
  define("rankrun.device", [](Args) -> ffi::Any { return dlpack_device(current->device); });
  define("rankrun.stream", [](Args) -> ffi::Any { return current->device.stream(); });
  define("rankrun.native_handle",
         [](Args args) -> ffi::Any { return group(args).native_handle(); });
  define("rankrun.subgroup", [](Args args) -> ffi::Any {
    const auto ranks = args[1].cast<ffi::Array<int>>();
    return static_cast<void*>(&group(args).subgroup({ranks.begin(), ranks.end()}));
  });
}

ffi::Any copy_tensor(Args args) {
  const Tensor from = tensor(args[0]);
  const Tensor to = tensor(args[1]);
  if (from.byte_count() != to.byte_count()) {
    throw Error(Reason::FunctionError, "copy: the tensors have {} and {} bytes", from.byte_count(),
                to.byte_count());
  }
  current->world.wait();
  current->device.copy(from, to);
  return {};
}

void define_mesh() {
  define("rankrun.mesh_axes", [](Args) -> ffi::Any {
    ffi::Array<ffi::String> names;
    for (const std::string& name : current->mesh.axes) names.push_back(name);
    return names;
  });
  define("rankrun.axis_size", [](Args args) -> ffi::Any {
    return current->mesh.shape[axis_named(current->mesh, args[0].cast<std::string>())];
  });
  define("rankrun.coordinate", [](Args args) -> ffi::Any {
    const int axis = axis_named(current->mesh, args[0].cast<std::string>());
    return coordinates_of(current->mesh, current->placement.rank)[axis];
  });
  define("rankrun.axis", [](Args args) -> ffi::Any {
    return static_cast<void*>(&current->along(args[0].cast<std::string>()));
  });
}

void define_collectives() {
  define("rankrun.all_reduce", [](Args args) {
    return result(group(args).all_reduce(tensor(args[1]), op(args[3]), optional_tensor(args[2])),
                  args[2]);
  });
  define("rankrun.reduce_scatter", [](Args args) {
    return result(
        group(args).reduce_scatter(tensor(args[1]), op(args[3]), optional_tensor(args[2])),
        args[2]);
  });
  define("rankrun.all_gather", [](Args args) {
    return result(group(args).all_gather(tensor(args[1]), optional_tensor(args[2])), args[2]);
  });
  define("rankrun.all_to_all", [](Args args) {
    return result(group(args).all_to_all(tensor(args[1]), optional_tensor(args[2])), args[2]);
  });
  define("rankrun.gather", [](Args args) {
    return result(
        group(args).gather(tensor(args[1]), args[3].cast<int>(), optional_tensor(args[2])),
        args[2]);
  });
  define("rankrun.scatter", [](Args args) {
    group(args).scatter(optional_tensor(args[1]), tensor(args[2]), args[3].cast<int>());
    return ffi::Any();
  });
  define("rankrun.broadcast", [](Args args) {
    group(args).broadcast(tensor(args[1]), args[2].cast<int>());
    return ffi::Any();
  });
  define("rankrun.send", [](Args args) {
    group(args).send(transfer(args, 1));
    return ffi::Any();
  });
  define("rankrun.recv", [](Args args) {
    group(args).recv(transfer(args, 1));
    return ffi::Any();
  });
  define("rankrun.send_recv", [](Args args) {
    group(args).send_recv(transfer(args, 1), transfer(args, 4));
    return ffi::Any();
  });
  define("rankrun.barrier", [](Args args) {
    group(args).barrier();
    return ffi::Any();
  });
}

}  // namespace

std::optional<Error> own_error(const ffi::Error& error) {
  const std::string kind = error.kind();
  if (!kind.starts_with(kErrorKindPrefix)) return std::nullopt;
  return Error(reason_named(kind.substr(kErrorKindPrefix.size())), "{}", error.message());
}

const RankContext& served_context() { return *current; }

void define(const char* name, ffi::Any (*function)(Args)) {
  const auto guarded = [function](Args args, ffi::Any* result) {
    try {
      *result = function(args);
    } catch (const Error& error) {
      throw ffi::Error(kind_of(error), error.what(), "");
    }
  };
  ffi::Function::SetGlobal(name, ffi::Function::FromPacked(guarded), /*override=*/true);
}

void serve_modules(const RankContext& context) {
  current.emplace(context);
  define_placement();
  define_mesh();
  define_collectives();
  define("rankrun.copy", copy_tensor);
  define("rankrun.checkpoint",
         [](Args) -> ffi::Any { return ask_supervisor(request::kCheckpoint); });
  define("rankrun.stopping", [](Args) -> ffi::Any { return ask_supervisor(request::kStopping); });
  const DLDevice device = dlpack_device(context.device);
  TVM_FFI_CHECK_SAFE_CALL(
      TVMFFIEnvSetStream(device.device_type, device.device_id, context.device.stream(), nullptr));
  TVM_FFI_CHECK_SAFE_CALL(
      TVMFFIEnvSetDLPackManagedTensorAllocator(allocate, /*write_to_global_context=*/1, nullptr));
}

}  // namespace rankrun::worker::runtime
