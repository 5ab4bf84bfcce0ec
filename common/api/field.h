#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/api/json.h"
#include "common/base/error.h"

namespace rankrun::inline api {

// An InvalidSpec that knows its field, so that a manifest's reader can add the line.
class FieldError : public Error {
 public:
  FieldError(std::string path, std::string_view cause)
      : Error(Reason::InvalidSpec, "{}: {}", path, cause), path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  // The same error, for an object that is itself the field `parent` of another.
  FieldError below(const std::string& parent) const {
    return {parent + "." + path_, std::string_view(what()).substr(path_.size() + 2)};
  }

 private:
  std::string path_;
};

// Paths read as the API server writes them: "spec.env[2].name". The root's is empty.
std::string member_path(std::string_view parent, std::string_view key);
std::string item_path(std::string_view parent, size_t index);

// A user's word in quotes, short, on one line, and with no credentials if it is a URI.
std::string in_quotes(std::string_view word);

// One place in an object, read by the API server's rules: null is the same as absent, and no type
// is converted. A method that finds something else throws a FieldError that omits the value.
class Field {
 public:
  // `root` must outlive every Field that comes from it.
  explicit Field(const Json& root) : value_(&root) {}

  explicit operator bool() const;
  const std::string& path() const { return path_; }

  // An absent object has no members.
  Field operator[](std::string_view key) const;
  std::vector<std::string> keys() const;
  void allow_only(const std::vector<std::string>& known) const;

  // An absent list has no items.
  std::vector<Field> items(size_t max_count = SIZE_MAX) const;

  // These need the field to be present.
  bool is_text() const;
  std::string text(size_t max_length = SIZE_MAX) const;
  std::string one_of(const std::vector<std::string>& choices) const;
  int64_t integer(int64_t min, int64_t max) const;
  int64_t wide_integer() const;
  double number() const;
  bool boolean() const;
  std::string json_text() const;

  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw FieldError(path_, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  Field(const Json* value, std::string path) : value_(value), path_(std::move(path)) {}

  const Json& present() const;
  [[noreturn]] void refuse_type(std::string_view wanted, std::string_view mend = "") const;

  const Json* value_;
  std::string path_;
};

}  // namespace rankrun::inline api
