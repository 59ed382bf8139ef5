#include "tools/output/export/json_object.h"

#include <nlohmann/json.hpp>

#include "tools/base/words.h"

namespace gpushim {
namespace {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

}  // namespace

JsonObject& JsonObject::text(std::string_view name, std::string_view value) {
  return raw(name, json_string(value));
}

JsonObject& JsonObject::raw(std::string_view name, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  members_.append(json_string(name)).append(":").append(json);
  return *this;
}

JsonObject& JsonObject::array(std::string_view name, const std::vector<std::string>& json_values) {
  return raw(name, '[' + joined(json_values, ",") + ']');
}

JsonObject& JsonObject::texts(std::string_view name, const std::vector<std::string>& values) {
  std::vector<std::string> strings;
  strings.reserve(values.size());
  for (const std::string& value : values) strings.push_back(json_string(value));
  return array(name, strings);
}

}  // namespace gpushim
