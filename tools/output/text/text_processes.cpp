#include "tools/output/text/text_sections.h"

namespace gpushim::text {

// The processes other than the subject, folded by what happened to them.
void write_processes(const View& view) {
  constexpr size_t kRowsShown = 4;
  std::vector<Row> rows;
  for (const Group& group : view.report.groups) {
    if (group.members == std::vector{view.report.subject_index}) continue;
    rows.push_back({{view.full ? group.all_names : group.names},
                    {(group.role == Role::kOtherStart ? "in another start, " : "") + group.fate}});
  }
  const size_t count = rows.size();
  rows.resize(view.shown(count, kRowsShown));
  view.page.section(view.process.rank ? "Ranks" : "Others");
  view.page.table(rows);
  write_remainder(view, count - rows.size(), "other ending");
}

}  // namespace gpushim::text
