#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

// Reading and addressing the API server's objects.
namespace rankrun::kube {

using Json = nlohmann::json;
using FieldPath = std::initializer_list<std::string_view>;

// The value under these keys, or null, which iterates as an empty list.
const Json& field(const Json& object, FieldPath path);

// The string under these keys, or "".
std::string text(const Json& object, FieldPath path);

// The integer under these keys, or `otherwise`.
int64_t integer(const Json& object, FieldPath path, int64_t otherwise = 0);

// Whether the text is fit to be a name, and so a part of a request's path.
bool is_object_name(std::string_view name);

// "namespace/name".
std::string key_of(std::string_view name_space, std::string_view name);
std::string key_of(const Json& object);

// The object's resourceVersion. Among objects of one kind, a later change has a higher one.
uint64_t version_of(const Json& object);

// A kind of namespaced object.
struct Resource {
  std::string_view root;  // As "/api/v1".
  std::string_view plural;

  // An empty namespace stands for all of them.
  std::string path(std::string_view name_space) const;
  std::string path(std::string_view name_space, std::string_view name) const;
};

inline constexpr Resource kEvents{"/api/v1", "events"};
inline constexpr Resource kLeases{"/apis/coordination.k8s.io/v1", "leases"};
inline constexpr Resource kPods{"/api/v1", "pods"};
inline constexpr Resource kSecrets{"/api/v1", "secrets"};
inline constexpr Resource kServices{"/api/v1", "services"};

// The encoding of bytes in Secrets and kubeconfig files. Decoding throws on other text.
std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view encoded);

// Thousandths of each resource's unit, by its name.
using Resources = std::map<std::string, long double>;

// Reads a quantity such as 2, "500m", "1.5Gi" or "1e3", in thousandths and rounded up as Kubernetes
// does. Throws InvalidSpec for any other value.
long double thousandths_of(const Json& quantity);

std::string format_quantity(long double thousandths);

// What the scheduler reserves for a pod with this spec. A limit stands in for a missing request.
Resources requests_of(const Json& pod_spec);

}  // namespace rankrun::kube
