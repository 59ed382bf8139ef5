// What every output in JSON shares.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace gpushim {

using Json = nlohmann::ordered_json;

// ASCII on one line. Bytes that are not UTF-8 become U+FFFD, where the default would throw.
inline std::string dumped(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

// An object with at least one member, up to where the value of one more goes.
inline std::string dumped_up_to(const Json& object, const char* member) {
  std::string text = dumped(object);
  text.back() = ',';
  return text + '"' + member + "\":";
}

Json array_of(const auto& items, const auto& convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace gpushim
