#include "worker/runtime/runtime.h"

#include <elf.h>
#include <unistd.h>

#include <cstddef>
#include <cstdlib>

#include <gmock/gmock.h>

#include "common/base/fd.h"
#include "common/base/plugin.h"
#include "tests/unit/collective/tensors.h"
#include "worker/runtime/dlpack.h"
#include "worker/runtime/shared_library.h"

namespace rankrun::worker::runtime {
namespace {

using collective::Communicator;
using collective::error_of;
using collective::values_of;
using collective::vector_of;
using Floats = std::vector<float>;
using testing::HasSubstr;
using testing::StartsWith;

std::string probe_path() { return library_folder() + "/../tests/modules/probe.so"; }
std::string probe_bytes() { return read_file(probe_path(), size_t{1} << 30); }

std::string refusal_of(std::string_view file) {
  return error_of([&] { exported_symbols(file); });
}

TEST(SharedLibrary, ListsWhatItDefinesAndNotWhatItNeeds) {
  const std::vector<std::string> names = exported_symbols(probe_bytes());
  EXPECT_THAT(names, testing::Contains("__tvm_ffi_whoami"));
  EXPECT_THAT(names, testing::Not(testing::Contains("getpid")));
}

TEST(SharedLibrary, SaysWhatElseAFileIs) {
  EXPECT_EQ(refusal_of(""), "BadModule: not a Linux shared library: the file is empty");
  EXPECT_THAT(refusal_of("<html>Not Found</html>"), HasSubstr("has no ELF header"));

  std::string file = probe_bytes();
  file[offsetof(Elf64_Ehdr, e_type)] = ET_REL;
  EXPECT_THAT(refusal_of(file), HasSubstr("link it with -shared"));
  file[offsetof(Elf64_Ehdr, e_machine)] = EM_ARM;
  EXPECT_THAT(refusal_of(file), HasSubstr("built for 32-bit Arm"));
}

TEST(SharedLibrary, RefusesEveryTruncation) {
  const std::string file = probe_bytes();
  for (size_t size = file.size() - 1; size >= SELFMAG; size = size * 9 / 10) {
    EXPECT_THAT(refusal_of({file.data(), size}), HasSubstr("truncated")) << size;
  }
}

struct Runtime : testing::Test {
  std::vector<Tensor> call(const std::string& name, const std::vector<Tensor>& arguments = {}) {
    const Program program{.path = probe_path(), .function = name};
    NativeRuntime runtime;
    runtime.preload("tvm", DeviceKind::Cpu);
    return runtime.load(program, context)->call(arguments).tensors;
  }

  std::unique_ptr<Device> device = bind_device(DeviceKind::Cpu, 0);
  Communicator world{nullptr, *device, 5, 8};
  RankContext context{{.attempt = 3, .local_rank = 1, .local_size = 4}, *device, world};
  Tensor floats = vector_of<float>(DType::Float32, {0, 1, 2, 3, 4, 5});
};

TEST_F(Runtime, CompactsViewsWithNegativeAndZeroStrides) {
  const Tensor view{DType::Float32, {2, 2, 3}, Buffer(floats.data, floats.data.get() + 20)};
  EXPECT_EQ(values_of<float>(compact(view, std::vector<int64_t>{-1, 0, -2}, *device)),
            (Floats{5, 3, 1, 5, 3, 1, 4, 2, 0, 4, 2, 0}));
}

TEST_F(Runtime, AModuleSeesItsPlacement) {
  EXPECT_THAT(values_of<int64_t>(call("whoami").at(0)),
              testing::ElementsAre(5, 8, 1, 4, 3, ::getpid()));
}

TEST_F(Runtime, EveryDtypeCrossesWithoutACopy) {
  for (int code = 0; code <= static_cast<int>(DType::Float8E8M0FNU); ++code) {
    const Tensor tensor = host_tensor(static_cast<DType>(code), {2, 1});
    const Tensor back = call("identity", {floats, tensor}).at(1);
    EXPECT_EQ(describe(back), describe(tensor));
    EXPECT_EQ(back.data.get(), tensor.data.get());
  }
}

TEST_F(Runtime, AFunctionThatReturnsNothingWorksInPlace) {
  EXPECT_EQ(values_of<float>(call("in_place", {floats}).at(0)), (Floats{1, 2, 3, 4, 5, 6}));
}

TEST_F(Runtime, AMissingFunctionListsTheOthers) {
  const std::string error = error_of([&] { call("whoam"); });
  EXPECT_THAT(error, StartsWith(R"(BadModule: no function "whoam" (did you mean "whoami"?))"));
  EXPECT_THAT(error, HasSubstr("identity, in_place"));
}

TEST_F(Runtime, ArgumentsThatDoNotFitAreDescribed) {
  EXPECT_EQ(error_of([&] { call("in_place", {host_tensor(DType::Int8, {2})}); }),
            "BadModule: in_place does not take these arguments (int8 (2,)): expected float32 "
            "but got int8");
  EXPECT_THAT(error_of([&] { call("in_place"); }),
              StartsWith("BadModule: in_place does not take these arguments (none)"));
}

TEST_F(Runtime, AFunctionsFaultsAreItsOwn) {
  ::unsetenv("PROBE_NAME");
  EXPECT_EQ(error_of([&] { call("env_value"); }),
            "FunctionError: env_value failed: PROBE_NAME is not set");
  EXPECT_THAT(error_of([&] { call("not_a_tensor"); }),
              StartsWith("FunctionError: result 0 of not_a_tensor: found int"));
  EXPECT_THAT(error_of([&] { call("null_tensor"); }),
              StartsWith("FunctionError: result 0 of null_tensor: found None"));
}

}  // namespace
}  // namespace rankrun::worker::runtime
