#include "worker/supervisor/pmi.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/text.h"

namespace rankrun::worker::supervisor {
namespace {

// The value of the word `name`=... That of "value" may hold spaces, and runs to the line's end.
std::string word(std::string_view line, std::string_view name) {
  const std::string spaced = fmt::format(" {}", line);
  const size_t found = spaced.find(fmt::format(" {}=", name));
  if (found == std::string::npos) return {};
  const std::string rest = spaced.substr(found + name.size() + 2);
  return name == "value" ? rest : rest.substr(0, rest.find(' '));
}

// Blocks of (first host, hosts, ranks on each).
std::string process_mapping(int world_size, int ranks_per_host, int skipped) {
  const int leading = skipped == 0 ? 0 : std::min(world_size, ranks_per_host - skipped);
  const int first_full = leading == 0 ? 0 : 1;
  const int full_hosts = (world_size - leading) / ranks_per_host;
  const int left_over = (world_size - leading) % ranks_per_host;
  std::string mapping = "(vector";
  if (leading > 0) mapping += fmt::format(",(0,1,{})", leading);
  if (full_hosts > 0) mapping += fmt::format(",({},{},{})", first_full, full_hosts, ranks_per_host);
  if (left_over > 0) mapping += fmt::format(",({},1,{})", first_full + full_hosts, left_over);
  return mapping + ')';
}

std::string get_result(const std::optional<std::string>& value) {
  return value ? fmt::format("cmd=get_result rc=0 value={}\n", *value)
               : "cmd=get_result rc=-1 msg=key_not_found\n";
}

}  // namespace

void remove_mpich_memory(std::string_view store_name) {
  uint32_t id = 2166136261;  // MPICH's own: FNV-1a.
  for (const unsigned char byte : store_name) id = (id ^ byte) * 16777619;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev/shm", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("mpich_") && name.contains(fmt::format("_{:x}_", id))) {
      std::filesystem::remove(entry, ignored);
    }
  }
}

std::string serve_pmi(std::string_view line, int world_size, int ranks_per_host, PmiHost& host,
                      int skipped) {
  const std::string command = word(line, "cmd");
  const std::string key = word(line, "key");
  if (command == "init") {
    host.begin();
    return "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n";
  }
  if (command == "get_maxes") {
    return "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n";
  }
  if (command == "get_appnum") return "cmd=appnum rc=0 appnum=0\n";
  if (command == "get_my_kvsname") {
    return fmt::format("cmd=my_kvsname rc=0 kvsname={}\n", host.store_name());
  }
  if (command == "get_universe_size") {
    return fmt::format("cmd=universe_size rc=0 size={}\n", world_size);
  }
  if (command == "finalize") {
    host.end();
    return "cmd=finalize_ack rc=0\n";
  }
  if (command == "put") {
    host.put("pmi/" + key, word(line, "value"));
    return "cmd=put_result rc=0\n";
  }
  if (command == "get") {
    return get_result(key == "PMI_process_mapping"
                          ? process_mapping(world_size, ranks_per_host, skipped)
                          : host.get("pmi/" + key));
  }
  if (command == "barrier_in") {
    host.enter_barrier();
    return {};
  }
  if (command == "abort") {
    const std::string text = word(line, "exitcode");
    int exit_code = 1;
    std::from_chars(text.data(), text.data() + text.size(), exit_code);
    host.abort(exit_code);
    return {};
  }
  throw Error(Reason::SystemError, "rankrun does not serve the PMI request \"{}\"",
              printable(line, 100));
}

}  // namespace rankrun::worker::supervisor
