#include "common/base/process.h"

#include <sys/wait.h>

#include <csignal>

#include <gmock/gmock.h>

#include "common/base/error.h"
#include "common/base/fd.h"

namespace rankrun {
namespace {

std::string text_of(const Fd& file) {
  return read_file(fmt::format("/proc/self/fd/{}", file.get()), 100);
}

TEST(Process, GetsItsVariablesAndDescriptors) {
  const Fd output = memory_file("");
  const Fd errors = memory_file("");
  const Fd third = memory_file("");
  Process child({.arguments = {"sh", "-c", "echo $A$HOME; echo b >&2; echo c >&3; exit 7"},
                 .environment = {{"A", "a"}},
                 .descriptors = {third.get()},
                 .output = output.get(),
                 .errors = errors.get()});
  EXPECT_EQ(child.wait(), W_EXITCODE(7, 0));
  EXPECT_EQ(child.end(), W_EXITCODE(7, 0));
  EXPECT_EQ(text_of(output), "a\n");
  EXPECT_EQ(text_of(errors), "b\n");
  EXPECT_EQ(text_of(third), "c\n");
}

TEST(Process, LeavesItsOwnersGroupOnlyOnRequest) {
  Process inside({.arguments = {"sleep", "100"}});
  const Process outside({.arguments = {"sleep", "100"}, .has_own_group = true});
  EXPECT_EQ(::getpgid(inside.id()), ::getpgrp());
  EXPECT_EQ(::getpgid(outside.id()), outside.id());
  EXPECT_EQ(inside.poll(), std::nullopt);
  EXPECT_EQ(inside.end(), W_EXITCODE(0, SIGKILL));
}

TEST(Process, NamesAProgramThatDoesNotStart) {
  EXPECT_THAT([] { Process({.arguments = {"/absent"}}); },
              testing::ThrowsMessage<Error>("cannot start /absent: No such file or directory"));
}

}  // namespace
}  // namespace rankrun
