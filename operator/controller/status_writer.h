#pragma once

#include <nlohmann/json.hpp>

#include "operator/controller/names.h"
#include "operator/kube/cache.h"

namespace rankrun::controller {

// Writes a job's or a pool's status, and shows the cache the result. False if the object has
// changed since `version`, or gone.
template <typename Record, typename Object>
[[nodiscard]] bool write_status(const kube::Client& client, kube::Cache<Record>& cache,
                                const kube::Resource& resource, std::string_view kind,
                                const Object& object, const std::string& version,
                                const Json& status) try {
  const Json body = {{"apiVersion", kApiVersion},
                     {"kind", kind},
                     {"metadata",
                      {{"name", object.name},
                       {"namespace", object.name_space},
                       {"uid", object.uid},
                       {"resourceVersion", version}}},
                     {"status", status}};
  cache.observe(client.update(resource.path(object.name_space, object.name) + "/status", body));
  return true;
} catch (const kube::ApiError& error) {
  if (error.conflict() || error.not_found()) return false;
  throw;
}

}  // namespace rankrun::controller
