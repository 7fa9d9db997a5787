package mathanswer

import (
	"math/big"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// This file reads the words after a number that change its value, such as "million", "percent" and "squared".

// A suffix is the meaning of a word after a number: a factor, or else an action.
type suffix struct {
	factor *big.Rat // 1e6 for "million"; nil if the word is an action
	action string   // percent, squared, cubed or factorial; empty if the word is a factor
}

// suffixTable has on each line a factor or an action, and then its spellings in lower case. An underscore is a space.
// The cognates of "billion" mean 10^12 in much of Europe, so "billionen" and "billón" are listed under 1e12.
const suffixTable = `
12 dozen dozens dutzend douzaine douzaines docena docenas dúzia dúzias дюжина дюжины дюжин दर्जन
1e2 hundred hundreds hundert cientos centaines сотня сотни сотен सौ শত مئة مائة ratus trăm yüz 百 佰 백 ร้อย
1e3 thousand thousands tausend tsd mille milliers mil mila duizend tusen tysiąc tysiące tysięcy
1e3 тысяча тысячи тысяч тысячу тыс
1e3 тисяча тисячі тисяч हज़ार हजार হাজার ألف الف آلاف هزار ribu nghìn ngàn elfu 千 仟 천 พัน
1e4 万 萬 만 หมื่น
1e5 lakh lakhs lac lacs लाख লাখ লক্ষ แสน
1e6 million millions mn mln mio millionen millón millones milhão milhões milione milioni
1e6 miljoen miliony milionów milyon
1e6 миллион миллиона миллионов млн мільйон мільйони мільйонів मिलियन مليون ملايين میلیون juta triệu milioni ล้าน
1e7 crore crores करोड़ करोड কোটি
1e8 亿 億 억
1e9 billion billions bn bln milliard milliards milliarde milliarden mrd miliardo miliardi miljard
1e9 miliard miliardy miliardów
1e9 milyar miliar bilhão bilhões миллиард миллиарда миллиардов млрд अरब مليار مليارات میلیارد tỷ tỉ
1e12 trillion trillions tn trn billionen billón billones trilhão trilhões
1e12 триллион триллиона триллионов трлн 兆 조
1e15 quadrillion
1/2 halves
1/3 third thirds
1/4 quarter quarters fourths
1/5 fifths
1/6 sixths
1/7 sevenths
1/8 eighths
1/9 ninths
1/10 tenth tenths
1/100 hundredth hundredths
1/1000 thousandth thousandths ‰ per_mille promille
1e-6 millionth millionths
percent % percent per_cent pct prozent pour_cent pourcent por_ciento por_cento per_cento procent yüzde persen
percent процент процента процентов
percent प्रतिशत শতাংশ بالمئة بالمائة في_المئة في_المائة パーセント 퍼센트
squared squared zum_quadrat au_carré al_cuadrado ao_quadrado в_квадрате 的平方 の二乗
cubed cubed au_cube al_cubo ao_cubo в_кубе 的立方
factorial factorial fakultät factorielle факториал 的阶乘
`

// maxSuffixBytes is at least the length of the longest spelling.
const maxSuffixBytes = 32

// suffixes maps each spelling to its meaning.
var suffixes = sync.OnceValue(func() map[string]suffix {
	all := map[string]suffix{}
	for line := range strings.Lines(strings.TrimSpace(suffixTable)) {
		fields := strings.Fields(line)
		meaning := suffix{action: fields[0]}
		if isDigit(rune(line[0])) {
			meaning = suffix{factor: new(big.Rat)}
			meaning.factor.SetString(fields[0])
		}
		for _, spelling := range fields[1:] {
			all[strings.ReplaceAll(spelling, "_", " ")] = meaning
		}
	}
	return all
})

// prefixedUnits start with a character that is otherwise a scale: 3千米 is 3 km, and not 3000 of something.
var prefixedUnits = strings.Fields("千米 千克 千瓦 千卡 千焦 千帕 千伏 千赫 千牛 千欧 百帕 兆瓦 兆帕 兆赫 兆字节")

func startsWithPrefixedUnit(text string) bool {
	return slices.ContainsFunc(prefixedUnits, func(unit string) bool { return strings.HasPrefix(text, unit) })
}

// suffixAt reads the longest suffix that text starts with. The length includes the spaces before the suffix, and is 0
// if there is no suffix.
func suffixAt(text string) (meaning suffix, length int) {
	word := strings.TrimLeft(text, " \u00a0\u202f"+thinSpace+upright)
	if startsWithPrefixedUnit(word) {
		return suffix{}, 0
	}
	for end := min(len(word), maxSuffixBytes); end > 0; end-- {
		last, _ := utf8.DecodeLastRuneInString(word[:end])
		next, _ := utf8.DecodeRuneInString(word[end:])
		isInsideWord := isWordRune(last) && isWordRune(next) && !isUnspaced(last) && !isUnspaced(next)
		if last == utf8.RuneError || isInsideWord {
			continue
		}
		meaning, found := suffixes()[strings.ToLower(word[:end])]
		if found {
			return meaning, len(text) - len(word) + end
		}
	}
	return suffix{}, 0
}

// scaleWordAt returns the length of all the suffixes that text starts with, such as " million" or "千万".
func scaleWordAt(text string) (length int) {
	for length < maxAnswerBytes {
		meaning, size := suffixAt(text[length:])
		length += size
		if meaning.factor == nil {
			break
		}
	}
	return length
}

// maxFactorialWord bounds the n of "n factorial".
const maxFactorialWord = 1000

// applySuffixes applies to number the suffixes that text starts with, and returns the rest of the text.
// The value is nil if the suffixes are ambiguous. A percent sign stays in rest, to be parsed as a unit.
func applySuffixes(number *big.Rat, text string) (value *big.Rat, rest string) {
	for count := 0; ; count++ {
		meaning, length := suffixAt(text)
		switch {
		case length == 0:
			return number, text
		case meaning.action == percent:
			return number, "%" + text[length:]
		case meaning.factor != nil:
			number.Mul(number, meaning.factor)
		case count > 0 || number.Sign() < 0: // "-5 squared" may be 25 or -25
			return nil, ""
		case meaning.action == "squared":
			number.Mul(number, number)
		case meaning.action == "cubed":
			number.Mul(number, new(big.Rat).Mul(number, number))
		case number.IsInt() && number.Cmp(big.NewRat(maxFactorialWord, 1)) <= 0:
			number.SetInt(new(big.Int).MulRange(1, number.Num().Int64()))
		default:
			return nil, ""
		}
		text = text[length:]
	}
}
