// A full trace has over 100,000 events, so each is written as it comes instead of in a document.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpushim {

// One JSON object in ASCII, on one line. Bytes that are not UTF-8 become U+FFFD.
class JsonObject {
 public:
  JsonObject& text(std::string_view name, std::string_view value);
  // The value must be JSON already.
  JsonObject& raw(std::string_view name, std::string_view json);
  template <typename Integer>
  JsonObject& number(std::string_view name, Integer value) {
    return raw(name, std::to_string(value));
  }
  JsonObject& object(std::string_view name, const JsonObject& value) {
    return raw(name, value.json());
  }
  JsonObject& array(std::string_view name, const std::vector<std::string>& json_values);
  JsonObject& texts(std::string_view name, const std::vector<std::string>& values);

  std::string json() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

}  // namespace gpushim
