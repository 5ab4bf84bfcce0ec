#include "common/api/uri_syntax.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <vector>

#include "common/api/field.h"
#include "common/base/text.h"

namespace rankrun::inline api {
namespace {

constexpr size_t kNone = std::string_view::npos;

// How the query parameters of a presigned URL begin.
constexpr auto kSigningParameters = std::to_array<std::string_view>(
    {"x-amz-", "x-goog-", "x-id=", "awsaccesskeyid=", "googleaccessid=", "expires=", "signature="});

bool is_alphanumeric_or(std::string_view text, std::string_view others) {
  return std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) != 0 || others.contains(static_cast<char>(c));
  });
}

Scheme scheme_named(std::string_view name) {
  const std::string folded = lower(name);
  if (folded == "file") return Scheme::File;
  // The files that kubectl rankrun serves are named, and behave, as S3's objects.
  if (folded == "s3" || folded == "client") return Scheme::S3;
  return folded == "http" || folded == "https" ? Scheme::Http : Scheme::Unknown;
}

std::string_view host_and_port(const UriParts& parts) {
  return parts.authority.substr(parts.authority.rfind('@') + 1);
}

void require(bool holds, std::string_view cause) {
  if (!holds) throw Error(Reason::InvalidSpec, "{}", cause);
}

void check_names_file(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  require(!name.empty() && name != "." && name != "..", "must name a file, not a folder");
}

void check_file(std::string_view uri, const UriParts& parts) {
  if (parts.scheme_name.empty()) {
    const size_t slip = uri.find(":/");
    require(slip == kNone || scheme_named(uri.substr(0, slip)) == Scheme::Unknown ||
                uri.starts_with("client:"),
            "needs two slashes after its scheme");
    require(uri.front() != ' ' || !uri.contains("://"), "has a space before its scheme");
  }
  require(parts.authority.empty() || parts.authority == "localhost",
          "a file URI needs an absolute path, as in file:///data/x.npy");
}

void check_s3(const UriParts& parts) {
  require(!parts.authority.empty() && is_alphanumeric_or(parts.authority, ".-_"),
          "needs a bucket's name after s3://; credentials go in the AWS_* variables");
  require(!parts.path.contains("/./") && !parts.path.contains("/../"),
          R"(an S3 key cannot have "." or ".." between its slashes)");
}

void check_http(std::string_view uri, const UriParts& parts) {
  const std::string_view host = host_and_port(parts);
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  require(!host.empty() && colon != 0, "needs a host after its scheme");
  require(colon == kNone || host.find_first_not_of("0123456789", colon + 1) == kNone,
          "has a port that is not a number");
  require(!uri.contains(' '), "has a space; write it as %20");
}

// As std::filesystem's lexically_normal, which is too slow for every rank of a large job.
std::string normal_path(std::string_view path) {
  const bool absolute = path.starts_with('/');
  std::vector<std::string_view> names;
  for (const auto piece : std::views::split(path, '/')) {
    const std::string_view name(piece);
    if (name.empty() || name == ".") continue;
    if (name == ".." && !names.empty() && names.back() != "..") {
      names.pop_back();
    } else if (name != ".." || !absolute) {
      names.push_back(name);
    }
  }
  std::string result = absolute ? "" : ".";
  for (const std::string_view name : names) result.append(1, '/').append(name);
  return result;
}

std::string http_identity(const UriParts& parts) {
  std::vector<std::string_view> kept;
  for (const auto piece : std::views::split(parts.query, '&')) {
    const std::string folded = lower(std::string_view(piece));
    const auto begins = [&](std::string_view start) { return folded.starts_with(start); };
    if (std::ranges::none_of(kSigningParameters, begins)) kept.emplace_back(piece);
  }
  return fmt::format("{}://{}{}?{}", lower(parts.scheme_name), lower(host_and_port(parts)),
                     percent_decoded(parts.path), fmt::join(kept, "&"));
}

}  // namespace

UriParts split_uri(std::string_view uri) {
  const std::string_view name = scheme_name_of(uri);
  if (name.empty()) return {.path = uri};

  UriParts parts{.scheme = scheme_named(name), .scheme_name = name};
  std::string_view rest = uri.substr(name.size() + 3);
  if (parts.scheme == Scheme::Http) {
    rest = rest.substr(0, rest.find('#'));
    const size_t mark = rest.find('?');
    if (mark != kNone) parts.query = rest.substr(mark + 1);
    rest = rest.substr(0, mark);
  }
  parts.authority = rest.substr(0, rest.find('/'));
  parts.path = rest.substr(parts.authority.size());
  return parts;
}

bool is_folder(std::string_view uri) {
  return uri.ends_with('/') && split_uri(uri).scheme != Scheme::Http;
}

bool is_plain_path(std::string_view path) {
  const std::string padded = '/' + std::string(path) + '/';
  return !padded.contains("//") && !padded.contains("/./") && !padded.contains("/../");
}

void check_uri(std::string_view uri, bool may_be_folder) {
  require(!uri.empty(), "must not be empty");
  require(std::ranges::none_of(uri, [](unsigned char c) { return std::iscntrl(c) != 0; }),
          "has a control character, such as a line break");
  const UriParts parts = split_uri(uri);
  switch (parts.scheme) {
    case Scheme::File:
      check_file(uri, parts);
      break;
    case Scheme::S3:
      check_s3(parts);
      break;
    case Scheme::Http:
      return check_http(uri, parts);
    case Scheme::Unknown:
      throw Error(Reason::InvalidSpec, "unknown scheme {}; use s3, http, https, file or a path",
                  in_quotes(parts.scheme_name));
  }
  if (may_be_folder && parts.path.ends_with('/')) return;
  require(parts.scheme != Scheme::S3 || parts.path.size() > 1, "needs a key after its bucket");
  check_names_file(parts.path);
}

std::string identity_of(std::string_view uri, std::string_view base_folder) {
  const UriParts parts = split_uri(uri);
  if (parts.scheme == Scheme::Http) return http_identity(parts);
  if (parts.scheme == Scheme::S3) return fmt::format("s3://{}{}", parts.authority, parts.path);
  if (!parts.scheme_name.empty()) return normal_path(percent_decoded(parts.path));
  if (parts.path.starts_with('/') || base_folder.empty()) return normal_path(parts.path);
  return normal_path(fmt::format("{}/{}", base_folder, parts.path));
}

}  // namespace rankrun::inline api
