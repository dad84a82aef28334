// The style sheet of diff's page.
#pragma once

namespace qref {

inline constexpr const char* kHtmlStyle = R"css(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --text: #1b2028; --dim: #5d6675; --line: #dde1e7;
  --well: #eef0f4; --own: #c9252d; --inherited: #b87400; --agrees: #1a8577; --absent: #b4bbc6; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151a; --card: #1b1f27; --text: #e4e8ee; --dim: #98a2b3; --line: #2e3540;
    --well: #262c36; --own: #ff6b70; --inherited: #e8b04a; --agrees: #43b9a8; --absent: #556070; }
}
.own { --state: var(--own); } .inherited { --state: var(--inherited); }
.agrees { --state: var(--agrees); } .absent { --state: var(--absent); }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 24px 20px 60px; max-width: 1060px; background: var(--page); color: var(--text);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0 0 12px; font-size: 20px; } h1 small { color: var(--dim); font-size: 14px; font-weight: 400; }
h2 { margin: 0 0 6px; font-size: 17px; }
h3 { margin: 14px 0 4px; color: var(--dim); font-size: 12px; letter-spacing: .05em; text-transform: uppercase; }
p, ul { margin: 4px 0; }
code, pre, .histogram { font: 12.5px/1.5 ui-monospace, monospace; }
pre { margin: 4px 0; padding: 7px 10px; border-radius: 5px; background: var(--well); white-space: pre-wrap; }
section { margin: 14px 0; padding: 14px 18px; border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
section.own, section.agrees { border-left: 5px solid var(--state); }
nav { display: flex; flex-wrap: wrap; gap: 2px; }
nav a { width: 34px; height: 22px; border-radius: 3px; background: var(--state); color: var(--card); font-size: 12px;
  line-height: 22px; text-align: center; text-decoration: none; }
nav.many a { width: 8px; height: 14px; border-radius: 1px; font-size: 0; }
nav a.own { outline: 1.5px solid var(--own); outline-offset: .5px; } nav a.absent { color: var(--text); }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin-top: 8px; color: var(--dim); font-size: 13px; }
.legend span::before, .state::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 6px;
  border-radius: 2px; background: var(--state); }
.charts { display: flex; flex-wrap: wrap; gap: 10px 32px; margin: 10px 0 4px; }
figure { margin: 0; } figcaption { margin-bottom: 4px; color: var(--dim); font-size: 12px; }
figcaption span + span { margin-left: 6px; }
.histogram { display: grid; grid-template-columns: auto 130px auto; gap: 1px 8px; align-items: center;
  justify-content: start; max-height: 250px; overflow-y: auto; }
.histogram span { text-align: right; white-space: nowrap; }
.histogram i { height: 12px; min-width: 2px; border-radius: 2px; background: var(--state); }
.map { display: block; outline: 1px solid var(--line); background: var(--well); stroke: var(--state);
  shape-rendering: crispEdges; }
.operations { padding: 0; overflow-x: auto; } .operations > * { min-width: 760px; }
.row { display: grid; grid-template-columns: 44px 3fr 4fr 2fr 2fr 160px; gap: 12px; padding: 4px 14px;
  font-variant-numeric: tabular-nums; }
.row > * { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; align-self: center; }
.row > :nth-child(1), .row > :nth-child(4), .row > :nth-child(5) { text-align: right; }
.row.heading, .row.absent, .row > :first-child { color: var(--dim); }
.row.heading { padding-block: 7px; font-size: 12px; }
.operations > * + * { border-top: 1px solid var(--line); }
summary { cursor: pointer; } summary:hover, details[open] summary, .row:target { background: var(--well); }
.state { padding-left: 14px; }
.own .state, .inherited .state { color: var(--state); font-weight: 600; }
.tensors { padding: 6px 14px 10px 70px; scroll-margin-top: 80px; }
)css";

}  // namespace qref
