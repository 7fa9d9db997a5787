package formula

import (
	"strings"

	"github.com/rlpipe/rlpipe/internal/base/lazy"
)

// This file has the lexer's tables of spellings.

// table maps each spelling to the first spelling in its group, which becomes the text of its token.
// Two spaces or a line break separate groups.
func table(groups string) map[string]string {
	names := map[string]string{}
	for group := range strings.SplitSeq(strings.ReplaceAll(groups, "\n", "  "), "  ") {
		spellings := strings.Fields(group)
		for _, spelling := range spellings {
			names[spelling] = spellings[0]
		}
	}
	return names
}

// symbols are the operators, brackets and keywords. Names in letters, such as "cup", are only token texts, and are not
// recognised in an answer. The exceptions are "or" and "and".
var symbols = table(`
+  - − – — ﹣  ± \pm +/- +-  ∓ \mp
* \cdot \times \ast \bullet × · ⋅ ∙ ∗  / \div ÷ ⁄ ∕
^ **  _  !  '  % \%  ° \degree \circ ∘ º
= == \equiv :=  ≈ \approx \simeq  != \ne \neq ≠
< \lt  <= \le \leq \leqslant \leqq ≤ ⩽ ≦
> \gt  >= \ge \geq \geqslant \geqq ≥ ⩾ ≧
in \in ∈  notin \notin ∉  cup \cup \bigcup ∪  cap \cap ∩  setminus \setminus \backslash \smallsetminus ∖
, 、  ;  : \colon ∶  | \vert \lvert \rvert  mid \mid ∣  &  row \\  or \lor \vee ∨  and \land \wedge \& ∧
( \lparen  ) \rparen  [ \lbrack  ] \rbrack  {  }  \{ \lbrace  \} \rbrace
⟨ \langle  ⟩ \rangle  ⌊ \lfloor  ⌋ \rfloor  ⌈ \lceil  ⌉ \rceil
frac \frac \dfrac \tfrac \cfrac \nicefrac \sfrac  binom \binom \dbinom \tbinom  over \over  choose \choose
sum \sum ∑  prod \prod ∏  root \sqrt √  cuberoot ∛
bar \overline \bar  dot \dot  ddot \ddot  accent \hat \widehat  vector \vec \overrightarrow
angle \angle ∠  triangle \triangle △
empty \oslash \emptyset \varnothing ∅
`)

var constants = table(`pi \pi π  infinity \infty ∞ inf infty oo`)

var domains = table(`R ℝ  Z ℤ  N ℕ  Q ℚ  C ℂ`)

var functions = table(`
sin  cos  tan tg  cot ctg  sec  csc cosec  sinh  cosh  tanh  cis  exp  ln  log  lg
arcsin asin  arccos acos  arctan atan arctg  arccot
sqrt  cbrt  abs  floor  ceil ceiling  binom binomial comb  factorial  min  max  gcd  lcm
`)

var greek = table(`
alpha α  beta β  gamma γ  delta δ  epsilon varepsilon ε ϵ  zeta ζ  eta η  theta vartheta θ  kappa κ  lambda λ
mu μ  nu ν  xi ξ  rho ρ  sigma σ  tau τ  phi varphi φ ϕ  chi χ  psi ψ  omega ω
Gamma Γ  Delta Δ  Theta Θ  Lambda Λ  Phi Φ  Omega Ω  ell ℓ  hbar ħ ℏ
`)

// Decorations change only the look of a formula, and are read as spaces. Text commands hold words.
var (
	decorations = table(`\left \right \big \Big \bigg \Bigg \bigl \bigr \Bigl \Bigr
\biggl \biggr \Biggl \Biggr \middle \displaystyle \textstyle
\limits \quad \qquad \, \; \: \! \( \) \[ \] \$ \rm \bf
\boxed \fbox \mathbf \boldsymbol \bm \mathit \underline \Large \large`)
	textCommands = table(`\text \textbf \textit \textrm \textnormal \mathrm \mbox \operatorname \mathsf \textsf`)
	matrices     = table(`pmatrix bmatrix matrix smallmatrix array`)
)

var (
	superscripts = strings.NewReplacer("⁰", "0", "¹", "1", "²", "2", "³", "3", "⁴", "4", "⁵", "5",
		"⁶", "6", "⁷", "7", "⁸", "8", "⁹", "9", "⁻", "-", "⁺", "+", "ⁿ", "n")
	subscripts = strings.NewReplacer("₀", "0", "₁", "1", "₂", "2", "₃", "3", "₄", "4",
		"₅", "5", "₆", "6", "₇", "7", "₈", "8", "₉", "9", "ₙ", "n")
	raised  = lazy.Regexp(`[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ]+`)
	lowered = lazy.Regexp(`[₀-₉ₙ]+`)
)
