package mathanswer

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
)

const percent = "percent"

// unitOf maps each spelling of a known unit to one name. Two answers in different known units
// never match; any other noun after a number ("9 apples") is ignored.
var unitOf = func() map[string]string {
	units := map[string]string{}
	for _, spellings := range []string{
		"percent % pct", "degree ° deg", "radian rad",
		"dollar usd", "cent ¢", "euro € eur", "pound £ lb gbp", "yen ¥", "rupee ₹",
		"millimetre mm millimeter", "centimetre cm centimeter", "metre m meter", "kilometre km kilometer",
		"inch in inches", "foot ft feet", "yard yd", "mile mi", "mph", "kph",
		"milligram mg", "gram g", "kilogram kg", "ounce oz", "ton tonne",
		"millilitre ml milliliter", "litre l liter", "gallon gal",
		"second s sec", "minute min", "hour h hr", "day", "week", "month", "year yr",
	} {
		names := strings.Fields(spellings)
		for _, spelling := range names {
			units[spelling] = names[0]
			if len(spelling) > 1 {
				units[spelling+"s"] = names[0]
			}
		}
	}
	return units
}()

var scaleOf = map[string]int64{"dozen": 12, "hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}

const hedgeWords = `or|not|never|nor|neither|either|between|than|least|most|except|unless|maybe|wrong|incorrect`

var (
	hedge = regexp.MustCompile(`(?i)\b(?:` + hedgeWords + `)\b|n['’]t\b`)
	// Beside a number, these words make it another number or no definite one.
	arithmeticWord = regexp.MustCompile(`(?i)\b(?:and|plus|minus|negative|over|under|above|below|divided|twice|double|triple|` +
		`squared|cubed|root|sqrt|power|factorial|log|ln|exp|sin|cos|tan|mod|base|pi|tau|theta|alpha|beta|infinity|point|` +
		`one|two|three|four|five|six|seven|eight|nine|ten|half|halves|` +
		`(?:third|quarter|fourth|fifth|sixth|seventh|eighth|ninth|tenth|hundredth|thousandth|dozen|hundred|thousand|[a-z]+illion)s?)\b`)
	unitWord    = regexp.MustCompile(`^(?:[%°¢€£¥₹]|\pL[\pL'’]*)`)
	unitPower   = regexp.MustCompile(`^(?:\^\{?([23])\}?|([²³]))`)
	shortWords  = []string{"a", "an", "at", "by", "in", "is", "of", "on", "to", "he", "it", "up", "sq"}
	powerOfWord = map[string]string{"square": "2", "sq": "2", "²": "2", "cubic": "3", "³": "3", "2": "2", "3": "3"}
)

func changesValue(words string) bool {
	return hedge.MatchString(words) || arithmeticWord.MatchString(words)
}

// parseUnit reads what follows a number: a scale such as "million", then a unit or plain nouns.
// ok is false if the text could be part of the value, as in "5x", "5 pi" or "5 or more".
func parseUnit(text string) (scale *big.Rat, unit string, ok bool) {
	scale = big.NewRat(1, 1)
	var power string
	var known []string
	for words := 0; ; words++ {
		trimmed := strings.TrimLeft(text, " $/*"+thinSpace)
		attached := words == 0 && !strings.ContainsAny(text[:len(text)-len(trimmed)], " /"+thinSpace)
		isFactor := strings.Contains(text[:len(text)-len(trimmed)], "*")
		if trimmed == "" || trimmed == "." {
			break
		}
		spelled := unitWord.FindString(trimmed)
		word := strings.ToLower(spelled)
		text = trimmed[len(spelled):]
		name, isKnown := unitOf[word]
		// One letter is a variable in "5m", and a capital is a scale in "5 M".
		isLetter := len(word) == 1 && word != "%"
		switch {
		case word == "" || isFactor || isLetter && (attached || spelled == "M"):
			return nil, "", false
		case scaleOf[word] != 0 && len(known) == 0:
			scale.Mul(scale, big.NewRat(scaleOf[word], 1))
		case powerOfWord[word] != "":
			power = powerOfWord[word]
		case word == "in" && strings.TrimSpace(text) != "" && !unitPower.MatchString(text): // "42 in total"
		case isKnown:
			known = append(known, name)
		case words > 0 && slices.Contains([]string{"c", "f"}, word) && slices.Contains(known, "degree"):
		case attached || changesValue(word):
			return nil, "", false
		case len(word) < 3 && (!slices.Contains(shortWords, word) || words == 0 && strings.TrimSpace(text) == ""):
			return nil, "", false
		}
		if m := unitPower.FindStringSubmatch(text); m != nil && (isKnown || strings.HasPrefix(word, "unit")) {
			power, text = powerOfWord[m[1]+m[2]], text[len(m[0]):]
		}
	}
	if len(known) == 0 {
		return scale, "", true
	}
	return scale, strings.Join(known, "/") + power, true
}
