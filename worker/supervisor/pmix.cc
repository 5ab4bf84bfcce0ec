#include "worker/supervisor/pmix.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <ranges>

#include "common/base/plugin.h"
#include "common/net/socket.h"

namespace rankrun::worker::supervisor {
namespace {

// As much of the PMIx Standard's ABI as this file needs. conda-forge's OpenPMIx has no headers.
namespace pmix {

constexpr int kSuccess = 0;
constexpr int kNotSupported = -47;
constexpr int kDoneAtOnce = -157;
constexpr uint32_t kAllRanks = UINT32_MAX - 1;
enum Type : uint16_t { Bool = 1, String = 3, Uint32 = 14, Regex = 49 };

struct Proc {
  Proc(const std::string& group, int number) : rank(number) {
    group.copy(name.data(), name.size() - 1);
  }

  std::array<char, 256> name{};
  uint32_t rank;
};

struct Array {
  uint16_t type = 0;
  size_t size = 0;
  void* elements = nullptr;
};

using Done = void (*)(int status, void* token);
using Release = void (*)(void* token);
using FenceDone = void (*)(int status, const char* data, size_t size, void* token, Release, void*);

struct Module {
  int (*connected)(const Proc*, void*, Done, void*);
  int (*finalized)(const Proc*, void*, Done, void*);
  int (*abort)(const Proc*, void*, int status, const char*, Proc*, size_t, Done, void*);
  int (*fence)(const Proc*, size_t, const void*, size_t, char* data, size_t size, FenceDone, void*);
  std::array<void*, 64> unserved{};
};

template <typename Result = int, typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  return plugin_function<Result(Arguments...)>("pmix", name, Reason::SystemError)(arguments...);
}

// With no callback, a function returns when it is done.
template <typename... Arguments>
void require(const char* name, Arguments... arguments) {
  const int status = call(name, arguments...);
  if (status == kSuccess || status == kDoneAtOnce) return;
  throw Error(Reason::SystemError, "{} has failed: {}", name,
              call<const char*>("PMIx_Error_string", status));
}

class Infos {
 public:
  Infos() = default;
  Infos(const Infos&) = delete;
  Infos& operator=(const Infos&) = delete;
  ~Infos() {
    call<void>("PMIx_Info_list_release", list_);
    if (array_.elements != nullptr) call<void>("PMIx_Data_array_destruct", &array_);
  }

  void add(const char* key, const void* value, Type type) {
    require("PMIx_Info_list_add", list_, key, value, type);
  }
  void add(const char* key, const std::string& text) { add(key, text.c_str(), String); }
  void add(const char* key, uint32_t number) { add(key, &number, Uint32); }

  // `generator` is the function that packs such a list.
  void add_map(const char* key, const char* generator, const std::string& list) {
    char* packed = nullptr;
    require(generator, list.c_str(), &packed);
    const std::unique_ptr<char, decltype(&std::free)> owner(packed, std::free);
    add(key, packed, Regex);
  }

  const Array& finish() {
    require("PMIx_Info_list_convert", list_, &array_);
    return array_;
  }

 private:
  void* list_ = call<void*>("PMIx_Info_list_start");
  Array array_;
};

}  // namespace pmix

// Each pod is a host of its own to PMIx, in a local run too.
std::string host_of(int pod_index) { return fmt::format("pod-{}", pod_index); }

}  // namespace

// The library has one server for the process, and calls these on its own thread.
struct PmixGroup::Callbacks {
  static inline std::mutex mutex;
  static inline std::map<std::string, PmixGroup*> groups;

  // The group may be gone by the time that the loop gets to it.
  static void post(const pmix::Proc& proc, std::function<void(PmixGroup&)> work) {
    const std::string name = proc.name.data();
    const std::lock_guard lock(mutex);
    if (!groups.contains(name)) return;
    groups.at(name)->loop_.post([name, work = std::move(work)] {
      if (groups.contains(name)) work(*groups.at(name));
    });
  }

  static int connected(const pmix::Proc* proc, void* /*own*/, pmix::Done /*done*/,
                       void* /*token*/) {
    post(*proc, [rank = proc->rank](PmixGroup& group) { group.host_.on_init(rank); });
    return pmix::kDoneAtOnce;
  }

  // The program may not end before the supervisor knows.
  static int finalized(const pmix::Proc* proc, void* /*own*/, pmix::Done done, void* token) {
    post(*proc, [rank = proc->rank, done, token](PmixGroup& group) {
      group.host_.on_finalize(rank);
      done(pmix::kSuccess, token);
    });
    return pmix::kSuccess;
  }

  // It is never answered: the rank waits to be killed.
  static int abort(const pmix::Proc* proc, void* /*own*/, int code, const char* /*message*/,
                   pmix::Proc* /*victims*/, size_t /*count*/, pmix::Done /*done*/,
                   void* /*token*/) {
    post(*proc, [rank = proc->rank, code](PmixGroup& group) { group.host_.on_abort(rank, code); });
    return pmix::kSuccess;
  }

  static int fence(const pmix::Proc* procs, size_t count, const void* /*infos*/, size_t /*infos*/,
                   char* data, size_t size, pmix::FenceDone done, void* token) {
    if (count != 1 || procs->rank != pmix::kAllRanks) return pmix::kNotSupported;
    post(*procs, [own = std::string(data, data + size), done, token](PmixGroup& group) {
      group.end_fence_ = [done, token](std::string all) {
        auto* kept = new std::string(std::move(all));
        done(
            pmix::kSuccess, kept->data(), kept->size(), token,
            [](void* text) { delete static_cast<std::string*>(text); }, kept);
      };
      group.host_.on_fence(own);
    });
    return pmix::kSuccess;
  }

  static void start_server(const Pod& pod) {
    static pmix::Module module{connected, finalized, abort, fence};
    pmix::Infos infos;
    infos.add("pmix.hname", host_of(pod.index));
    infos.add("pmix.srvr.tmpdir", pod.work_folder);
    infos.add("pmix.sys.tmpdir", pod.work_folder);
    // Only as a gateway can it print what a rank logs. Otherwise that crashes it.
    const bool is_gateway = true;
    infos.add("pmix.srv.gway", &is_gateway, pmix::Bool);
    const pmix::Array& array = infos.finish();
    pmix::require("PMIx_server_init", &module, array.elements, array.size);
  }
};

PmixGroup::PmixGroup(net::EventLoop& loop, const SessionSpec& spec, int group, std::string name,
                     Host& host)
    : loop_(loop),
      spec_(spec),
      name_(std::move(name)),
      folder_(fmt::format("{}/mpi-{}", spec.pod.single_machine ? spec.pod.work_folder : "/dev/shm",
                          name_)),
      host_(host) {
  static std::once_flag has_server;
  std::call_once(has_server, Callbacks::start_server, spec.pod);
  std::filesystem::create_directory(folder_);

  const int size = group_size(spec.layout);
  const auto ranks_in = [&](int pod) {
    const auto [first, count] = ranks_of_group_in_pod(spec.layout, group, pod);
    return std::views::iota(first % size, first % size + count);
  };
  std::vector<std::string> hosts;
  std::vector<std::string> ranks;
  const int last_pod = pod_of_rank(spec.layout, (group + 1) * size - 1);
  for (int pod = pod_of_rank(spec.layout, group * size); pod <= last_pod; ++pod) {
    hosts.push_back(host_of(pod));
    ranks.push_back(fmt::to_string(fmt::join(ranks_in(pod), ",")));
  }
  pmix::Infos infos;
  for (const char* key : {"pmix.univ.size", "pmix.job.size", "pmix.max.size"}) infos.add(key, size);
  infos.add("pmix.job.napps", 1);
  infos.add("pmix.jobid", name_);
  infos.add("pmix.tmpdir", folder_);
  infos.add("pmix.nsdir", folder_);
  infos.add_map("pmix.nmap", "PMIx_generate_regex", fmt::to_string(fmt::join(hosts, ",")));
  infos.add_map("pmix.pmap", "PMIx_generate_ppn", fmt::to_string(fmt::join(ranks, ";")));
  const pmix::Array& array = infos.finish();
  const auto own = ranks_in(spec.pod.index);
  pmix::require("PMIx_server_register_nspace", pmix::Proc(name_, 0).name.data(),
                static_cast<int>(own.size()), array.elements, array.size, nullptr, nullptr);
  for (const int rank : own) {
    const pmix::Proc proc(name_, rank);
    pmix::require("PMIx_server_register_client", &proc, ::geteuid(), ::getegid(), nullptr, nullptr,
                  nullptr);
  }
  const std::lock_guard lock(Callbacks::mutex);
  Callbacks::groups[name_] = this;
}

PmixGroup::~PmixGroup() {
  {
    const std::lock_guard lock(Callbacks::mutex);
    Callbacks::groups.erase(name_);
  }
  pmix::call<void>("PMIx_server_deregister_nspace", pmix::Proc(name_, 0).name.data(), nullptr,
                   nullptr);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Environment PmixGroup::variables(int rank) const {
  const pmix::Proc proc(name_, rank);
  char** entries = nullptr;
  pmix::require("PMIx_server_setup_fork", &proc, &entries);
  Environment all;
  for (char** entry = entries; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    all.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  pmix::call<void>("PMIx_Argv_free", entries);

  all["PMIX_GDS_MODULE"] = "hash";  // The other's shared memory suits only the server's release.
  // Open MPI leaves its shared memory to the launcher, and names it alike in all pods.
  for (const char* part : {"btl_sm", "btl_vader", "osc_sm", "osc_rdma"}) {
    all[fmt::format("OMPI_MCA_{}_backing_directory", part)] = folder_;
  }
  // Open MPI 4 takes itself for a world of one unless mpirun has started it.
  all["OMPI_MCA_schizo"] = "^orte";
  const std::string interface = net::interface_with(spec_.pod.address);
  if (!interface.empty()) all["OMPI_MCA_btl_tcp_if_include"] = interface;
  return all;
}

void PmixGroup::end_fence(std::string data) { std::exchange(end_fence_, nullptr)(std::move(data)); }

}  // namespace rankrun::worker::supervisor
