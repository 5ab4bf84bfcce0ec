#pragma once

#include <string>
#include <string_view>

// What can be told of a URI from its text alone.
namespace rankrun::inline api {

enum class Scheme { File, S3, Http, Unknown };

// Views into a URI's text.
struct UriParts {
  Scheme scheme = Scheme::File;
  std::string_view scheme_name;  // Empty for a bare path.
  std::string_view authority;    // The bucket, or the host with its user and port.
  std::string_view path;
  std::string_view query;  // Only HTTP has one.
};

UriParts split_uri(std::string_view uri);

// Whether it ends in a slash. HTTP has no folders.
bool is_folder(std::string_view uri);

// Whether no part between its slashes is empty, "." or "..", so that it stays below its folder.
bool is_plain_path(std::string_view path);

// Throws InvalidSpec unless the expanded URI can name a file, an object or, where that is allowed,
// a folder. The message leaves the URI out, because a malformed one cannot be redacted reliably.
void check_uri(std::string_view uri, bool may_be_folder = false);

// A text that is the same for all spellings of one URI: paths are normalised, starting at
// `base_folder` if they are relative and it is not empty, and URLs lose their credentials.
std::string identity_of(std::string_view uri, std::string_view base_folder);

}  // namespace rankrun::inline api
