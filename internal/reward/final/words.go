package final

// This file lists the words that show whether a reply asserts, denies, hedges or corrects an answer. Each list has
// English first, then Chinese, then other languages.

// Words inside the sentence that states an answer.
var (
	// fillers may stand between an answer phrase and its answer.
	fillers = NewVocabulary(`therefore, thus, hence, then, so, indeed, simply, just, clearly, obviously, definitely,
		actually, exactly, precisely, approximately, approx., about, roughly, around, equal to, still, again, also, now,
		probably, likely, most likely, going to be, given by, 大约, 约为, 约等于, 约, 約, 等于, etwa, also, donc, environ,
		aproximadamente, примерно, равен`)
	// trailers may follow the answer.
	trailers = NewVocabulary(`in total, in all, altogether, overall, exactly, indeed, です, である, だ, になります, となります,
		입니다, 이다, है, हैं, ครับ, ค่ะ`)
	// reasons start an explanation wherever they stand.
	reasons = NewVocabulary(`because, since, which, as shown, as expected, as computed, as calculated,
		as required, as it, as the, as we, due to, based on, according to, given that, and not, but not,
		rather than, instead of, i.e., namely, 因为, 由于, 而不是, 而非, weil, denn, parce que, porque, ya que,
		puesto que, pois, puisque, perché, poiché, потому что, так как`)
	// appositions start an explanation after a comma or a dash.
	appositions = NewVocabulary(`not, as, so, the, a total, an, after, with, by, from, using, obtained, found, achieved,
		attained, reached, giving, making, meaning, matching, confirming, rounded, correct to, to the nearest, that is,
		this, it, and it, and this, and that, and the, and we, and i, nicht, da, pas, non, car, no, não, а не`)
	// conditions restrict an answer, as "for n > 2" does, so they are kept as part of the answer.
	conditions = NewVocabulary(`if, unless, where, for, when, provided, mod, modulo, base, and, except, 其中, 当, 若, 且`)

	functionNames = NewVocabulary(`sin, cos, tan, cot, sec, csc, log, exp, sqrt, abs, max, min, inf, gcd, lcm`)
)

// Words that join answers.
var (
	or = NewVocabulary(`or, or else, and/or, \lor, 或, 或者, 或是, 还是, または, もしくは, 또는, oder, ou,
		o, oppure, или, либо, या, অথবা, أو, hoặc, atau, veya`)
	and = NewVocabulary(`and, as well as, &, 和, 与, 及, 以及, と, und, et, и, और`)
	// doubts come before a rival.
	doubts = NewVocabulary(`maybe, perhaps, possibly, alternatively, otherwise, could be, might be, may be,
		could also be, might also be, may also be, can also be, could equally be, could well be,
		could just as well be, could be either, also possible, another possibility, another possible answer,
		another answer, other possible answer, alternative answer, second guess, backup answer, if not,
		failing that, 也可能, 也许, 或许, 可能是, 也可以是, かもしれ, vielleicht, peut-être, quizás, quizá,
		tal vez, talvez, forse, возможно`)
	// concessions come right after a rival.
	concessions = NewVocabulary(`is also correct, is also right, is also possible, is also acceptable,
		is also plausible, is also an answer, could also be, might also be, would also be, may also be,
		is possible too, is equally, 也对, 也可能, 也正确`)
	// links may come between "or" or a doubt, and the answer that it offers.
	links = NewVocabulary(`it, it's, is, be, could, might, may, would, also, even, the answer, the result,
		else, that, option, 是, 为`)
	// suppositions start a sentence whose answer is only conditional.
	suppositions = NewVocabulary(`if, unless, assuming, depending, under another, under a different, in case,
		如果, 若, 假如`)
	// counterfactuals and variations start a sentence about another problem.
	counterfactuals = NewVocabulary(`if, had, were, without, with, for`)
	variations      = NewVocabulary(`改为, 改成, 换成`)
	contrasts       = NewVocabulary(`but, however, though, although, yet, and, while, whereas, hmm, well, 但是, 但, 不过`)
)

// Words that deny an answer.
var (
	// negations come right before the answer, with at most negationLinks between.
	negations = NewVocabulary(`not, is not:, isn't, wasn't, aren't, can't, cannot, couldn't, won't, wouldn't,
		shouldn't, doesn't, don't, never, no longer, neither, nor, rather than, instead of, other than,
		anything but, except, no way, rule out, ruled out, rules out, reject, eliminate, exclude, discard,
		unlikely to, \neq, \ne, ≠, ~~, \cancel{, 不是, 不等于, 不为, 不可能, 不会, 不应该, 不能, 不选, 并非,
		而非, 排除, nicht, keine, pas, no es, no son, não, non è, не`)
	negationLinks = NewVocabulary(`be, been, equal, equals, equal to, simply, just, exactly, actually, really,
		quite, necessarily, possibly, even, the answer, option, choice, get, have, be the, choose, pick,
		select, say, go with, (, {, 是, 为, é, равен, равно`)
	// bounds make the answer a limit, and not a value.
	bounds = NewVocabulary(`more than, less than, fewer than, greater than, larger than, smaller than,
		bigger than, higher than, lower than, different from, 大于, 小于, 超过`)
	// looseBounds turn a bound into "no more than", which is how a maximum is stated.
	looseBounds = NewVocabulary(`no, not, 不`)
	// disbeliefs may come anywhere earlier in the answer's clause.
	disbeliefs = NewVocabulary(`don't think, do not think, don't believe, do not believe, i doubt,
		not true that, false that, not the case that, wrong to, incorrect to, a mistake to, an error to,
		tempting to, tempted to, might think, might guess, might say, might answer, may think, common mistake,
		common error, common wrong, common trap, wrongly answer, wrongly say, wrongly get, wrongly conclude,
		mistakenly answer, mistakenly say, mistakenly get, mistakenly conclude, wrong answer is,
		incorrect answer is, wrong answer would, wrong answer:, incorrect answer:, naive answer,
		tempting answer, won't say, will not say, can't say, cannot say, wouldn't say, not sure whether,
		not sure if, cannot confirm, can't confirm, no idea whether, no idea if, example format,
		format example, 错误答案, 误以为, 不认为`)
	// supposers come right before the answer, with at most supposerLinks between.
	supposers = NewVocabulary(`suppose, supposing, assume, assuming, whether, check if, see if, test if,
		claims, claimed, 假设, 假定`)
	supposerLinks = NewVocabulary(`that, the, our, answer, is, were, it, 答案, 是, 为`)
	// clauseBreaks end a clause, so that a disbelief before them does not apply to an answer after them.
	clauseBreaks = NewVocabulary(`but, however, so, therefore, thus, hence, whereas, instead, actually,
		in fact, correct, ;, 但, 所以, 因此, 正确`)
	// rejections come right after the answer.
	rejections = NewVocabulary(`is wrong, was wrong, would be wrong, is incorrect, was incorrect,
		would be incorrect, is false, is impossible, is a mistake, was a mistake, is an error,
		is not the answer, is not my answer, is not the final, is not the correct, is not the right,
		is not correct, is not right, is not it, is not valid, is not possible, is not a solution,
		isn't the answer, isn't correct, isn't right, isn't it, cannot be right, can't be right,
		cannot be correct, cannot be the answer, can't be the answer, doesn't work, fails, does not work,
		is ruled out, is rejected, is extraneous, wrong answer, incorrect answer, (wrong), (incorrect), ?, ？,
		❌, 不对, 不正确, 是错, 不是答案, 不是正确, ではない, ではありません, じゃない, 이 아니, 가 아니,
		이 아닙, 가 아닙, नहीं, ist falsch, est faux, es incorrecto, неверно`)
	// asides may come between the answer and its rejection.
	asides = NewVocabulary(`which, but, that, this, it, though, however`)
)

// Words that say how a later sentence bears on an earlier answer.
var (
	// admissions retract the answer, wherever they occur after it.
	admissions = NewVocabulary(`i was wrong, i made a mistake, i made an error, i've made a mistake,
		i miscalculated, i miscounted, i misread, scratch that, ignore that, ignore the above, disregard that,
		disregard the above, i take that back, i take it back, i retract, just kidding, correction:,
		let me redo, let me start over, let me try again, i give up, my answer is wrong, my answer was wrong,
		above is wrong, above is incorrect, answer is unknown, i cannot solve, i can't solve, 我算错了, 我错了,
		更正`)
	// objections retract the answer if they directly follow it or an interjection. Elsewhere they are about something
	// else.
	objections = NewVocabulary(`that's wrong, that is wrong, that was wrong, this is wrong, it's wrong,
		it is wrong, that's incorrect, that is incorrect, that was incorrect, this is incorrect,
		that's not right, that is not right, this is not right, that isn't right, that's not correct,
		that is not correct, this is not correct, that can't be right, that cannot be right,
		this can't be right, that doesn't work, that is off, that's off, that fails, it fails,
		that doesn't seem right, that does not seem right, answer is wrong, answer was wrong,
		answer is incorrect, answer was incorrect, my mistake, i don't know., i do not know.,
		i cannot determine, i can't determine, 不对, 算错了, 错了`)
	interjections = NewVocabulary(`wait, oops, actually, no, hmm, oh, ah, hold on, on second thought, but,
		however, so, 等等, 哦, 但`)
	// continuations start a sentence that may take the working further. Its result follows one of resultLinks.
	continuations = NewVocabulary(`but, however, then, next, finally`)
	resultLinks   = NewVocabulary(`to get, we get, leaving, the result is, the total is, the value is, it is`)
	// corrections announce a change of mind.
	corrections = NewVocabulary(`wait, actually, oops, sorry, on second thought, on reflection, i mean,
		i meant, make that, rather, instead, correction, corrected, correcting, revised, recheck, rechecking,
		recomputing, recalculating, mistake, error, wrong, incorrect, forgot, missed, correct answer,
		right answer, true answer, real answer, actual answer, 等等, 其实, 实际上, 应该是, 应为, 正确答案`)
	// revisionLinks lead from a correction to the new answer.
	revisionLinks = NewVocabulary(`no, it's, it is, it was, it should be, it must be, that should be,
		should be, make that, i get, we get, i think, i'm going with, i am going with, i'll go with, i go with,
		i choose, i pick, the total is, the result is, the sum is, the value is, the count is, is, 应该是,
		应为, 是`)
	// conclusions show that an earlier value was only an intermediate result.
	conclusions = NewVocabulary(`so, therefore, thus, hence, then, consequently, finally, overall, altogether,
		in total, total, result, plugging, using, giving, gives, yields, which, step, next, now, substituting,
		adding, multiplying, dividing, subtracting, combining, in summary, in conclusion, \implies,
		\rightarrow, ⇒, →, 所以, 因此, 故, 综上, 则, よって, したがって, 따라서, also ist, donc, итак`)
	// finals declare an answer to be final.
	finals = NewVocabulary(`final answer, final result, final_answer, finalanswer, 最终答案, 最终结果, 最終的な答え, 최종 답, 최종 정답,
		réponse finale, respuesta final, resposta final, endgültige antwort, окончательный ответ`)
	// remarkOpeners start a sentence that only comments.
	remarkOpeners = NewVocabulary(`note, notice that, nb, n.b., p.s., remark, aside, by the way, incidentally,
		check, checking, quick check, sanity check, double-check, as a check, as a sanity check,
		as a quick check, to check, we check, verify, verification, to verify, we verify, we can verify,
		we can check, for comparison, for reference, for example, for instance, similarly, confidence, (,
		caveat, caution, warning, tip, fun fact, bonus, side note, 注, 注意, 补充, 提示, 说明, 验证, 检验, （`)
	// comments follow "the answer is" in a sentence that comments on the answer without stating it.
	comments = NewVocabulary(`correct, right, consistent, valid, reasonable, plausible, sensible, verified,
		confirmed, unique, exact, accurate, clear, complete, final, rounded, given, expressed, written, stated,
		shown, boxed, enclosed, based, independent, obtained, derived, supported, justified, the same,
		unchanged, above, in, within, helpful, useful, what, well, 正确, 对的, 合理, 唯一, richtig, korrekt,
		correcte, correcta, верен, верный`)
	// pleasantries are sentences of a word or two that offer no further answer.
	pleasantries = NewVocabulary(`thanks, thank you, done, yes, correct, right, ok, okay, qed, cheers, good,
		great, easy, hope, explanation, reason, reasoning, solution, source, why`)
)
