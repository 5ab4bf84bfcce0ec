#include "common/base/host.h"

#include <sys/utsname.h>

#include <cstdlib>

namespace rankrun::inline base {

std::string host_name() {
  utsname machine{};
  ::uname(&machine);
  return machine.nodename;
}

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::string_view version() { return RANKRUN_VERSION; }

}  // namespace rankrun::inline base
