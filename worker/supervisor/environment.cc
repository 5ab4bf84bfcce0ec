#include <sched.h>

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/ranges.h>

#include "common/base/plugin.h"
#include "worker/rank/processes.h"
#include "worker/supervisor/pmix.h"
#include "worker/supervisor/zygote_process.h"

namespace rankrun::worker::supervisor {
namespace {

constexpr const char* kDefaultPath = "/usr/local/bin:/usr/bin:/bin";

std::string value_or(const Environment& environment, const char* name, const char* otherwise) {
  const auto found = environment.find(name);
  return found == environment.end() || found->second.empty() ? otherwise : found->second;
}

int cpus_of_pod(const Environment& environment) {
  cpu_set_t allowed;
  checked(::sched_getaffinity(0, sizeof allowed, &allowed), "count the CPUs");
  const std::string text = value_or(environment, worker_env::kPodCpus, "");
  int limit = CPU_COUNT(&allowed);
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return std::min(limit, CPU_COUNT(&allowed));
}

// MPI, PyTorch, Lightning and JAX take these for their rank and their peers, before rankrun's.
bool is_another_launchers(const Environment::value_type& variable) {
  constexpr auto kBeginnings = std::to_array<std::string_view>({"FLUX_JOB_",
                                                                "FLUX_PMI_",
                                                                "FLUX_TASK_",
                                                                "GROUP_WORLD_SIZE",
                                                                "HYDI_",
                                                                "JAX_COORDINATOR_",
                                                                "JAX_LOCAL_DEVICE_IDS",
                                                                "JAX_NUM_PROCESSES",
                                                                "JAX_PROCESS_ID",
                                                                "JSM_NAMESPACE_",
                                                                "MPI_LOCAL",
                                                                "MV2_COMM_WORLD_",
                                                                "NODE_RANK",
                                                                "OMPI_APP_CTX_",
                                                                "OMPI_COMM_WORLD_",
                                                                "OMPI_MCA_ess",
                                                                "OMPI_MCA_orte_",
                                                                "OMPI_UNIVERSE_SIZE",
                                                                "PALS_",
                                                                "PET_MASTER_",
                                                                "PET_N",
                                                                "PMI_",
                                                                "PMIX_",
                                                                "RANKRUN_ITEM=",
                                                                "RANKRUN_PLACE",
                                                                "ROLE_NAME",
                                                                "ROLE_RANK",
                                                                "ROLE_WORLD_SIZE",
                                                                "SLURM_",
                                                                "TORCHELASTIC_"});
  const std::string entry = variable.first + '=';
  return std::ranges::any_of(kBeginnings,
                             [&](auto beginning) { return entry.starts_with(beginning); });
}

}  // namespace

Environment rank_environment(const Setup& setup) {
  const Spec& spec = setup.job.spec;
  Environment environment = own_environment();
  environment.erase(worker_env::kToken);
  environment.erase(worker_env::kFailureFile);
  environment.erase(worker_env::kMetricsPort);
  for (const auto& [name, value] : kPmixSettings) environment.erase(name);
  if (setup.pod.single_machine) std::erase_if(environment, is_another_launchers);
  for (const auto& [name, value] : spec.env) environment[name] = value;

  // A pool's ranks have the same share in every guest.
  const bool is_pooled = !setup.pod.single_machine && !(spec.pool.empty() && spec.holds.empty());
  const int sharers =
      is_pooled ? spec.ranks_per_pod
                : place(spec, setup.pod, ranks_of_pod(spec, setup.pod.index).first, 1).host_size;
  const std::string share = std::to_string(std::max(1, cpus_of_pod(environment) / sharers));
  // OpenBLAS, MKL and PyTorch follow OpenMP's variable; XLA reads PJRT_NPROC.
  for (const char* name : {"RANKRUN_THREADS", "OMP_NUM_THREADS", "TVM_NUM_THREADS", "PJRT_NPROC"}) {
    environment.try_emplace(name, value_or(environment, "RANKRUN_THREADS", share.c_str()));
  }
  // TVM would pin every rank's threads to the same first cores.
  environment.try_emplace("TVM_BIND_THREADS", "0");
  // Lines reach the log as they are printed, and are not lost in a crash.
  environment.try_emplace("PYTHONUNBUFFERED", "1");
  std::vector<std::string> python_path{environment["PYTHONPATH"]};
  if (const Software& software = setup.pod.software; !software.environment.empty()) {
    environment["VIRTUAL_ENV"] = software.environment;
    environment["RANKRUN_PYTHON"] = software.environment + "/bin/python";
    environment["PATH"] =
        software.environment + "/bin:" + value_or(environment, "PATH", kDefaultPath);
    // The image's scripts start the image's interpreter.
    python_path.insert(python_path.begin(), software.site_packages);
  }
  if (!spec.command.empty()) {
    python_path.push_back(library_folder() + "/python");
    // For `rankrun checkpoint` and `rankrun stopping`.
    const std::string program = rankrun_program();
    environment["PATH"] =
        value_or(environment, "PATH", kDefaultPath) + ':' + program.substr(0, program.rfind('/'));
  }
  python_path.push_back(library_folder() + "/python/site");
  std::erase(python_path, "");
  environment["PYTHONPATH"] = fmt::to_string(fmt::join(python_path, ":"));
  return environment;
}

std::string find_python(const Environment& environment) try {
  return rank::find_program(value_or(environment, "RANKRUN_PYTHON", "python3"),
                            value_or(environment, "PATH", kDefaultPath), Reason::MissingRuntime);
} catch (const Error& error) {
  throw error.within("the module needs Python 3.10 or later (RANKRUN_PYTHON can name it)");
}

}  // namespace rankrun::worker::supervisor
