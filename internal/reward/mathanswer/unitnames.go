package mathanswer

import (
	"cmp"
	"strings"
	"sync"
)

// This file lists the units that are known by name.

// metricUnits has on each line a symbol, the prefixes that it is used with, and its names.
// Listing the prefixes keeps "am", "at" and "as" from being units.
const metricUnits = `
m f,p,n,μ,m,c,d,k,M metre meter
g p,n,μ,m,k gram gramme
s f,p,n,μ,m second
L μ,m,c,d,k litre liter
mol n,μ,m,k mole
M n,μ,m molar
A p,n,μ,m,k ampere amp
K m kelvin
Hz m,k,M,G,T,P hertz
N μ,m,k,M newton
Pa m,h,k,M,G pascal
bar m,k bar
J n,μ,m,k,M,G,T joule
cal k calorie
eV m,k,M,G,T electronvolt
W n,μ,m,k,M,G,T watt
C p,n,μ,m coulomb
V n,μ,m,k,M volt
Ω μ,m,k,M,G ohm
S μ,m siemens
F p,n,μ,m farad
H n,μ,m henry henries
T n,μ,m tesla
Wb m weber
Bq k,M,G becquerel
Gy m gray
Sv μ,m sievert
Da k dalton
pc k,M,G parsec
Jy μ,m jansky
B k,K,M,G,T byte
bit k,M,G bit
`

var prefixNames = map[string]string{
	"f": "femto", "p": "pico", "n": "nano", "μ": "micro", "m": "milli", "c": "centi", "d": "deci",
	"h": "hecto", "k": "kilo", "K": "kilo", "M": "mega", "G": "giga", "T": "tera", "P": "peta",
}

// otherUnits has a group for each unit, with two spaces or a line break between groups. A group is the unit's meaning,
// and then its spellings. A spelling of one letter or with a capital must match exactly. The other spellings match in
// any case, and with a plural s.
const otherUnits = `
percent % pct  degree ° deg degree grad grado degré grau градус градуса градусов 度 도
radian rad radian 弧度
sr sr steradian
°C °C ℃ celsius centigrade degreecelsius 摄氏度  °F °F ℉ fahrenheit 华氏度
arcmin arcmin arcminute  arcsec arcsec arcsecond
dollar dollar usd dólar dólares доллар доллара долларов 美元 ドル 달러  cent cent ¢  euro euro € eur евро 欧元
pound pound £ lb gbp 磅  yen yen ¥ yuan rmb cny jpy 元 块 块钱 円  rupee rupee ₹ inr रुपये  won ₩ 원
rouble rouble ruble ₽ руб рубль рубля рублей
in inch inches 英寸  ft ft foot feet 英尺  yd yd yard  mi mi mile 英里
Å Å Å angstrom  au AU  ly ly lightyear 光年  μm micron um
m metro mètre м метр метра метров 米 メートル 미터  cm zentimeter centímetro centimètre см 厘米 センチ 센티미터 cm
mm millimètre milímetro мм 毫米  dm дм 分米
km kilómetro quilômetro kilomètre км километра километров 千米 公里 キロメートル km
m^2 平方米 平方メートル  cm^2 平方厘米  dm^2 平方分米  km^2 平方千米 平方公里  m^3 立方米  cm^3 cc 立方厘米  dm^3 立方分米
ha ha hectare 公顷  acre acre
L l litro л литра литров 升 リットル  mL ml мл 毫升  gal gal gallon  qt qt quart  pint pint  cup cup
g gramm gramo г грамма граммов 克 グラム  kg kg kilo kilogramm kilogramo кг 千克 公斤 キログラム  mg мг 毫克  oz oz ounce
ton t ton tonne 吨  amu u amu  M☉ M☉  L☉ L☉  R☉ R☉
s sec sekunde sekunden seconde segundo с секунды секунд 秒 초
min min minute minuten minuto мин минуты минут 分钟 분
h h hr hour stunde stunden heure hora ч час часа часов 小时 个小时 時間 시간
day d day tag tage jour día dia день дня дней 天
week week wk 周 星期  month month 个月  year year yr jahr jahre année año ano год года лет 年 岁 歳  Myr Myr  Gyr Gyr
mi,h^-1 mph  km,h^-1 kph kmph kmh  mi,gal^-1 mpg  rpm rpm  knot knot
W,h Wh  kW,h kWh 千瓦时  MW,h MWh  A,h Ah  mA,h mAh
N,m Nm  N,s Ns  J,s Js  N 牛 牛顿  J 焦 焦耳 Дж  kJ 千焦 кДж  W 瓦 Вт  kW 千瓦 кВт
V 伏 伏特  A 安 安培  Ω 欧 欧姆 Ом  Pa 帕 Па  Hz 赫兹 Гц  mol 摩尔
atm atm atmosphere  psi psi  mmHg mmHg  torr torr  erg erg  dyn dyn dyne  hp hp horsepower
Btu btu  gauss gauss  Oe Oe oersted  Hg Hg  dBm dBm  fps fps
dB dB decibel  cd candela  lm lm lumen  lx lx lux  ppm ppm  ppb ppb  Ci Ci curie  mag mag  bps bps  Mbps Mbps
`

// A unitTable maps spellings to meanings. A meaning lists base units with their powers: "mi,h^-1" for mph.
type unitTable struct {
	exact   map[string]string // symbols, in which mW is not MW
	anyCase map[string]string
}

var knownUnits = sync.OnceValue(func() unitTable {
	table := unitTable{exact: map[string]string{}, anyCase: map[string]string{}}
	for line := range strings.Lines(strings.TrimSpace(metricUnits)) {
		fields := strings.Fields(line)
		for _, prefix := range append(strings.Split(fields[1], ","), "") {
			meaning := strings.Replace(prefix, "K", "k", 1) + fields[0]
			table.exact[prefix+fields[0]] = meaning
			for _, name := range fields[2:] {
				table.anyCase[prefixNames[prefix]+name] = meaning
			}
		}
	}
	for group := range strings.SplitSeq(strings.ReplaceAll(strings.TrimSpace(otherUnits), "\n", "  "), "  ") {
		fields := strings.Fields(group)
		for _, spelling := range fields[1:] {
			if len(spelling) == 1 || spelling != strings.ToLower(spelling) {
				table.exact[spelling] = fields[0]
			} else {
				table.anyCase[spelling] = fields[0]
			}
		}
	}
	return table
})

// meaningOfUnit returns the base units that a word stands for, such as "mi,h^-1" for mph, or "" for an unknown word.
func meaningOfUnit(word string) string {
	table := knownUnits()
	lower := strings.ToLower(word)
	return cmp.Or(table.exact[word], table.anyCase[lower], table.anyCase[strings.TrimSuffix(lower, "s")])
}
