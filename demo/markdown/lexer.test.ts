import { expect, test } from "vitest";
import { directionOf } from "./direction.ts";
import { lex } from "./lexer.ts";

const { raw } = String;

/** What the tokens show, with their structure as tags. An open formula has a `?`. */
function outline(tokens) {
  const each = (token) => {
    const { type, text, tex, isDisplay, isOpen } = token.formula ?? token;
    if (type === "formula") return `<${isDisplay ? "display" : "math"}${isOpen ? "?" : ""} ${tex.trim()}>`;
    if (type === "table")
      return [token.header, ...token.rows]
        .map((row) => row.map((cell) => outline(cell.tokens)).join(" ¦ "))
        .join("\n");
    const inner = token.items ?? token.tokens;
    const content = inner ? outline(inner) : (text ?? "");
    const isPlain = ["paragraph", "text", "escape", "html", "space"].includes(type);
    return isPlain ? content : `<${type} ${content}>`;
  };
  return tokens.map(each).join("");
}

test.for([
  "2*3*4 = 24",
  "2**3 + 4**2",
  "a*b*c and x**y**z and width*height*depth",
  "(a+b)*(c+d)*e, m[i]*n[j]*2, 5*-3*2, 2 * 3 * 4, π*r*r, 3米*4米*5米",
  "*args and **kwargs, f(*args, **kwargs), (*args,**kwargs), g(*a)(*b)",
  "int *p = a*b; char **argv, **envp;",
  "*.py,*.js and *.* or *.min.*",
  "src/**/*.ts and lib/**/*.js, **/build/**, /*note*/",
  `COUNT(*), SUM(*), "*" or "*"`,
  "__init__ and __name__ == '__main__', obj.__dict__, __FILE__, __init__.py",
  "snake_case_name, _private_name_, x_{i} + {y}_j + z_{k}",
  raw`C:\Users\me\.config`,
  raw`C:\Program Files\.hidden and D:\_work\*.txt, C:\$Recycle.Bin, %APPDATA%\.x, ..\..\a`,
  raw`\\server\share and \\host`,
  raw`^\d+\.\d*\s*$ and .*foo.* and [a-z]*[0-9]* and example\.com`,
  raw`\(\d{3}\) and \(a.*b\) and s/\(.*\)/\1/`,
  "make \\\nall",
  "handlers[i](event)",
  "3~5天，最多7~10天",
  "~5 min or ~10 min, ~/a and ~/b, 3~~5，7~~9",
  "$5 and $10",
  "$5-$10, $5/$10, US$5 or US$6, 5$ and 10$, 5 $ + 10 $",
  "It was $5, or maybe 6$.",
  "$ 5 - $ 10",
  "价格是$5，折后$3",
  "$HOME and $PATH",
  raw`$HOME\bin and $PATH`,
  // biome-ignore lint/suspicious/noTemplateCurlyInString: shell variables
  "$PATH:$HOME/$USER, ${a}${b}, $(a)$(b), $x->$y, $? and $_",
  "Price: $$\nService: $$\n$$$",
  "$$ is the process id",
  "$ = cheap, $$ = moderate, $$$ = dear",
  "Set $count = 0 and match a$.",
  raw`.*\\(\\d+\\)`,
  "A'*B*C, f'*g + (a)*(b), (a+b)**n + c**2, base**exp and 2**3, (ab)*c*, |x|*|y|*2",
  "foo.*bar.* and src/*test*.js and **/node_modules/**",
])("%s shows as typed", (text) => {
  expect(outline(lex(text))).toBe(text);
});

test.for([
  ["*a* **b** _c_ __d e__ __Bold__ ~~f~~", "<em a> <strong b> <em c> <strong d e> <strong Bold> <del f>"],
  ["***a*** **b *c*** ***d** e*", "<em <strong a>> <strong b <em c>> <em <strong d> e>"],
  ["**2*3*4** is *2**3*", "<strong 2*3*4> is <em 2**3>"],
  ["**A**pple, the *n*th, un**believ**able", "<strong A>pple, the <em n>th, un<strong believ>able"],
  ["**.env**, (**a**/**b**), *“c”*", "<strong .env>, (<strong a>/<strong b>), <em “c”>"],
  [raw`**C:\me\.config** **__init__**`, raw`<strong C:\me\.config> <strong __init__>`],
  [raw`\*a\* \_b\_ \# 1\. \[1\] \$x\$ a \\ b`, raw`*a* _b_ # 1. [1] $x$ a \ b`],
  ["a\\\nb", "a<br >b"],
  ["The word '*run*' is l'*amour*, '*a b.*'", "The word '<em run>' is l'<em amour>, '<em a b.>'"],
  ["Wait...*what*? Hello.*smiles*", "Wait...<em what>? Hello.<em smiles>"],
  ["*yes*/*no*/*1* and/*or*", "<em yes>/<em no>/<em 1> and/<em or>"],
  [
    "这是*Python*的 これは*italic*です 用*Node.js*写",
    "这是<em Python>的 これは<em italic>です 用<em Node.js>写",
  ],
  ["1)**First step** (a)**A text.** b)*So on*", "1)<strong First step> (a)<strong A text.> b)<em So on>"],
  ["**Title**|**Author name**|*2020*", "<strong Title>|<strong Author name>|<em 2020>"],
  ["**/api/users/** endpoint", "<strong /api/users/> endpoint"],
  ["Rent is **$20/m^2** per month, so **cheap**.", "Rent is <strong $20/m^2> per month, so <strong cheap>."],
  ["Rent is *$20/m^2*", "Rent is <em $20/m^2>"],
  ["FV = $1000(1.05)^10 ≈ **1628.89** dollars", "FV = $1000(1.05)^10 ≈ <strong 1628.89> dollars"],
  ["The TAM is $1.2 × 10^9, which is **huge**.", "The TAM is $1.2 × 10^9, which is <strong huge>."],
  [raw`Run $PSScriptRoot\config.json *now*`, raw`Run $PSScriptRoot\config.json <em now>`],
  [raw`So $x^2 has lost its *closer*`, raw`So $x^2 has lost its <em closer>`],
  [raw`Use \( to open a **group**`, "Use ( to open a <strong group>"],
  [
    "\\begin{equation} starts an equation.\n\n- a\n\n> b",
    raw`\begin{equation} starts an equation.<list <list_item a>><blockquote b>`,
  ],
  [
    "|a|b|c|\n|-|-|-|\n| $ | $ |\n|Bar|$$|$$|x|\n| $ | 5 | $ | 6 |",
    "a ¦ b ¦ c\n$ ¦ $ ¦ \nBar ¦ $$ ¦ $$\n$ ¦ 5 ¦ $",
  ],
  ["**注意：**请先备份。", "<strong 注意：>请先备份。"],
  ["这是**“重点”**和*斜体*，用Python**很**好", "这是<strong “重点”>和<em 斜体>，用Python<strong 很>好"],
  ["**API(v2)**를 これは**「大事」**です", "<strong API(v2)>를 これは<strong 「大事」>です"],
  ["**https://a.example/~b/_c_d**", "<strong <link https://a.example/~b/_c_d>>"],
  [
    "[**a** $x$](https://a.example) first_last@a.example",
    "<link <strong a> <math x>> <link first_last@a.example>",
  ],
  ["`$x$ \\(y\\) a*b` ``c`d`` `e", "<codespan $x$ \\(y\\) a*b> <codespan c`d> `e"],
  ["```\n$$\nx\n$$\n```", "<code $$\nx\n$$>"],
  ["<\ufdd00; $x$", "<\ufffd0; <math x>"],
  [
    "https://a.example/A_(b)_c*d https://a.example/*",
    "<link https://a.example/A_(b)_c*d> <link https://a.example/>*",
  ],
])("%s keeps its markup", ([text, expected]) => {
  expect(outline(lex(text))).toBe(expected);
});

test.for([
  [raw`\(ax^2\) and \[ b \]`, "<math ax^2> and <display b>"],
  [raw`$\mathbf{x}_i + \mathbf{y}_{j}$`, raw`<math \mathbf{x}_i + \mathbf{y}_{j}>`],
  [
    "$a*b$, $ n $, $ x = 5 $, $2$, the $n$th, $a$$b$",
    "<math a*b>, <math n>, <math x = 5>, <math 2>, the <math n>th, <math a><math b>",
  ],
  [
    "$ ax + b $, $f(x)$, $[0, 1)$, $-1$, $a<b$, $c>d$",
    "<math ax + b>, <math f(x)>, <math [0, 1)>, <math -1>, <math a<b>, <math c>d>",
  ],
  [raw`5$\times$3, H$_2$O, $\$5$`, raw`5<math \times>3, H<math _2>O, <math \$5>`],
  ["For $5, **$x^*$** is $y$。设$z$为", "For $5, <strong <math x^*>> is <math y>。设<math z>为"],
  ["$O(n log n)$ https://a.example，$x$", "<math O(n log n)> <link https://a.example，><math x>"],
  ["$ E = mgh $, $ PV = nRT $, $nRT = PV$", "<math E = mgh>, <math PV = nRT>, <math nRT = PV>"],
  ...["PE = mgh ", "Area = l * w", "Speed = Distance / Time", "Total cost = a + b", "速度 = 距离 / 时间"].map(
    (tex) => [`$$${tex}$$`, `<display ${tex.trim()}>`],
  ),
  [raw`$$\begin{bmatrix}a\\b\\c\\d\end{bmatrix}$$`, raw`<display \begin{bmatrix}a\\b\\c\\d\end{bmatrix}>`],
  [raw`\(\begin{pmatrix}u\\v\\w\end{pmatrix}\)`, raw`<math \begin{pmatrix}u\\v\\w\end{pmatrix}>`],
  [
    raw`So \(\text{the cost of it} + \text{all the re`,
    raw`So <math? \text{the cost of it} + \text{all the re>`,
  ],
  ["$$\nx\n\n- The closer", "<display? x><list <list_item The closer>>"],
  ["$$ Total cost = a\n+ b $$", "<display Total cost = a\n+ b>"],
  ["$$ x^2 opens here\n- a", "$$ x^2 opens here<list <list_item a>>"],
  ["So $$x = 1$$.", "So <display x = 1>."],
  ["So\n$$\na\n=\nb\n\n- c\n$$\nthen", "So<display a\n=\nb\n\n- c>then"],
  ["\\[\na \\\\[2pt]\n\n+ b\n\\]", "<display a \\\\[2pt]\n\n+ b>"],
  ["So $$\nx\n$$\nthen *a*", "So <display x>\nthen <em a>"],
  [
    "\\begin{align}\na &= b \\\\\n\nc\n\\end{align}",
    "<display \\begin{align}\na &= b \\\\\n\nc\n\\end{align}>",
  ],
  [
    "1. So\n   $$\n   a\n\n   - b\n   $$\n2. $c$",
    "<list <list_item So<display a\n\n- b>><list_item <math c>>>",
  ],
  ["- So\n\\[\na\n\\]", "<list <list_item So<display a>>>"],
  ["> $$\n> a\n>\n> b\n> $$", "<blockquote <display a\n\nb>>"],
  ["| $|x|$ | b |\n|-|-|\n| \\(P(A|B)\\) | `a || b` |", "<math |x|> ¦ b\n<math P(A|B)> ¦ <codespan a || b>"],
  ["|a|b|\n|-|-|\n|$\\|x\\|$|$A\\|B$|\n|$5|$6|\n|$|$|", "a ¦ b\n<math \\|x\\|> ¦ <math A|B>\n$5 ¦ $6\n$ ¦ $"],
  ["$$\nx^", "<display? x^>"],
  [raw`So \(x_1 * y`, "So <math? x_1 * y>"],
  [raw`So $\frac{a`, raw`So <math? \frac{a>`],
  ["$$\nx\n\nThe closer was **forgotten**.", "<display? x>The closer was <strong forgotten>."],
])("%s has its formulas", ([text, expected]) => {
  expect(outline(lex(text))).toBe(expected);
});

test.for(["> ", "- ", "*a ", "**a:**b ", "[", "[a](", "$", "$a ", "\\(", "`a``", "<a "])(
  "thousands of %j are read without a fault, and none is lost past the limits",
  (piece) => {
    expect(outline(lex(`${piece.repeat(5000)}end`))).toContain(`${piece.repeat(3000)}end`);
  },
);

test("the searches for an underline and for a block formula are bounded, and lose no text", () => {
  const types = (text) => lex(text).map(({ type }) => type);
  expect([types("Title\n==="), types(`${"word\n".repeat(200)}===`)]).toEqual([["heading"], ["paragraph"]]);
  const afterOpeners = (count) => types(`So \\[\n${"\\[\n".repeat(count)}\\]\n$$x$$`);
  expect([afterOpeners(2), afterOpeners(20)]).toEqual([["paragraph", "formula"], ["paragraph"]]);
  for (const start of ["1. Solve \\[\n", "- $$ "])
    expect(
      outline(lex(`${start}${"\\[\n".repeat(1400)}end`)).match(/\[|<display\?|end/g).length,
    ).toBeGreaterThan(1400);
});

test.for([
  ["- مرحبا\n\n- بالعالم", "rtl"],
  ["> שלום עולם", "rtl"],
  ["| الاسم | العمر |\n|-|-|\n| Ali | 3 |", "rtl"],
  ["`npm install` $x$ مرحبا", "rtl"],
  ["Python هي لغة برمجة", "rtl"],
  ["The word مرحبا means hello", "ltr"],
  ["1 + 1", undefined],
])("%s has its direction", ([text, direction]) => {
  expect(directionOf(lex(text)[0])).toBe(direction);
});
