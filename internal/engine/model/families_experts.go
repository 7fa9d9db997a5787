package model

// expertFamilies have attention in every layer, and mixtures of experts in place of MLPs.
var expertFamilies = []family{
	gptOSSFamily,
	mixtralFamily,
	qwen3MoEFamily,
}
