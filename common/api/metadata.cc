#include "common/api/reader.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "common/api/limits.h"
#include "common/base/text.h"
#include "common/base/time.h"

namespace rankrun::inline api {
namespace {

constexpr size_t kMaxSubdomainLength = 253;
constexpr size_t kMaxAnnotationBytes = size_t{256} << 10;

constexpr std::string_view kNameRule =
    "must be a lowercase RFC 1123 subdomain: a-z, 0-9, \"-\" and \".\", with a letter or digit at "
    "each end";
constexpr std::string_view kWordRule =
    "at most 63 alphanumeric characters, with \"-\", \"_\" or \".\" between them";

// Letters and digits, with any of `inner` between them.
bool is_word(std::string_view text, std::string_view inner) {
  const auto alphanumeric = [](unsigned char c) { return std::isalnum(c) != 0; };
  return !text.empty() && alphanumeric(text.front()) && alphanumeric(text.back()) &&
         std::ranges::all_of(text, [&](char c) { return alphanumeric(c) || inner.contains(c); });
}

bool is_dns_label(std::string_view text) {
  return is_word(text, "-") &&
         std::ranges::none_of(text, [](unsigned char c) { return std::isupper(c) != 0; });
}

bool is_subdomain(std::string_view text) {
  return !text.empty() && std::ranges::all_of(std::views::split(text, '.'), [](auto label) {
    return is_dns_label(std::string_view(label));
  });
}

bool is_label_word(std::string_view text) {
  return text.size() <= kMaxNameLength && is_word(text, "-_.");
}

void check_qualified_name(const Field& field, std::string_view name) {
  const size_t slash = name.find('/');
  const bool good_prefix =
      slash == name.npos || (slash <= kMaxSubdomainLength && is_subdomain(name.substr(0, slash)));
  if (!good_prefix || !is_label_word(name.substr(slash + 1))) {
    field.refuse("the name must be {}, after an optional prefix such as example.com/", kWordRule);
  }
}

std::string text_or_empty(const Field& field, size_t max_length = SIZE_MAX) {
  return field ? field.text(max_length) : "";
}

void check_names(const Field& metadata) {
  const std::string name = text_or_empty(metadata["name"], kMaxNameLength);
  const std::string prefix = text_or_empty(metadata["generateName"], kMaxSubdomainLength);
  const std::string name_space = text_or_empty(metadata["namespace"], kMaxNameLength);
  if (name.empty() && prefix.empty()) metadata["name"].refuse("name or generateName is required");
  if (!name.empty() && !is_subdomain(name)) metadata["name"].refuse("{}", kNameRule);
  if (prefix.ends_with('.') || !is_subdomain(prefix + "x")) {
    metadata["generateName"].refuse("{}", kNameRule);
  }
  if (!name_space.empty() && !is_dns_label(name_space)) {
    metadata["namespace"].refuse("must be a lowercase RFC 1123 label: a-z, 0-9 and \"-\"");
  }
}

void check_labels(const Field& labels) {
  for (const std::string& key : labels.keys()) {
    check_qualified_name(labels[key], key);
    const std::string value = text_or_empty(labels[key]);
    if (!value.empty() && !is_label_word(value)) labels[key].refuse("must be {}", kWordRule);
  }
}

void check_annotations(const Field& annotations) {
  size_t bytes = 0;
  for (std::string key : annotations.keys()) {
    const Field annotation = annotations[key];
    key = lower(key);
    check_qualified_name(annotation, key);
    bytes += key.size() + text_or_empty(annotation).size();
  }
  if (bytes > kMaxAnnotationBytes) {
    annotations.refuse("may not be more than {} bytes, not {}", kMaxAnnotationBytes, bytes);
  }
}

void check_owners(const Field& owners) {
  int controllers = 0;
  for (const Field& owner : owners.items()) {
    owner.allow_only({"apiVersion", "kind", "name", "uid", "controller", "blockOwnerDeletion"});
    for (const char* key : {"apiVersion", "kind", "name", "uid"}) {
      if (text_or_empty(owner[key]).empty()) owner[key].refuse("must not be empty");
    }
    if (const Field block = owner["blockOwnerDeletion"]) block.boolean();
    if (const Field controller = owner["controller"]) controllers += controller.boolean() ? 1 : 0;
  }
  if (controllers > 1) owners.refuse("only one reference can be the controller");
}

// What the API server sets itself. An exported job has them, and only their types matter.
void check_server_fields(const Field& metadata) {
  for (const char* key : {"uid", "resourceVersion", "selfLink"}) text_or_empty(metadata[key]);
  for (const char* key : {"generation", "deletionGracePeriodSeconds"}) {
    if (const Field number = metadata[key]) number.integer(0, int64_t{1} << 53);
  }
  for (const char* key : {"creationTimestamp", "deletionTimestamp"}) {
    const Field time = metadata[key];
    if (time && !parse_time(time.text())) time.refuse("must be a time, as 2030-01-31T12:00:00Z");
  }
  for (const Field& entry : metadata["managedFields"].items()) {
    entry.allow_only(
        {"manager", "operation", "apiVersion", "time", "fieldsType", "fieldsV1", "subresource"});
  }
}

}  // namespace

std::string read_object_name(const Field& field) {
  std::string name = field.text(kMaxSubdomainLength);
  if (!is_subdomain(name)) field.refuse("{}", kNameRule);
  return name;
}

std::string read_qualified_name(const Field& field) {
  std::string name = field.text();
  check_qualified_name(field, name);
  return name;
}

void check_metadata(const Field& metadata) {
  metadata.allow_only({"name", "generateName", "namespace", "labels", "annotations", "finalizers",
                       "ownerReferences", "uid", "resourceVersion", "selfLink", "generation",
                       "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
                       "managedFields"});
  check_names(metadata);
  check_labels(metadata["labels"]);
  check_annotations(metadata["annotations"]);
  for (const Field& each : metadata["finalizers"].items()) check_qualified_name(each, each.text());
  check_owners(metadata["ownerReferences"]);
  check_server_fields(metadata);
}

}  // namespace rankrun::inline api
